"""Options that several commands share, declared once. Typer reads a command's options from its signature."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any

Command = Callable[..., None]


def with_groups(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Put the options of each group's function in the place of the command's parameter of that name.

    The command then gets what that function makes of their values.
    """

    def decorate(command: Command) -> Command:
        members = {name: signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            made = {name: groups[name](**{key: given.pop(key) for key in keys}) for name, keys in members.items()}
            command(**given, **made)

        options = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for option in members.get(name, {name: own}).values()
        ]
        with_options.__signature__ = Signature(options)  # type: ignore[attr-defined]
        with_options.__annotations__ = {option.name: option.annotation for option in options}
        return with_options

    return decorate
