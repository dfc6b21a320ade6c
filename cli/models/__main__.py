"""`python -m pwd_cli.models`, which is how `torchrun` starts the command."""

from . import main

main()
