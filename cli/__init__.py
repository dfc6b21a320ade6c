"""The command lines, installed as `pwd_cli`. Each command is a thin call into `pwd_data` or `pwd_models`."""
