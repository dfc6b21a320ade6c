"""Building an app from its command files, and turning errors into messages and exit codes."""

import atexit
import gc
import io
import logging
import sqlite3
import sys
from collections.abc import Sequence
from importlib import import_module
from types import TracebackType
from typing import Annotated, Any

import typer

from pwd_data.errors import DISTRIBUTION, MissingExtraError, PwdError, UsageError

from .console import say

_MODEL_LIBRARIES = {
    *("torch", "torchvision", "ultralytics", "timm", "transformers", "safetensors"),
    *("faster_coco_eval", "matplotlib", "huggingface_hub"),
    *("onnx", "onnxruntime", "onnxscript", "openvino"),
}
_INTERRUPTED = 130  # what Typer makes of Ctrl+C


def build_app(package: str, description: str, commands: Sequence[str]) -> typer.Typer:
    """An app with the `command` function of each named module of `package`."""
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top_options)
    for name in commands:
        app.command(name)(import_module(f"{package}.{name.replace('-', '_')}").command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version(DISTRIBUTION))
        raise typer.Exit


def _top_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def run(app: typer.Typer, arguments: Sequence[str] | None = None) -> None:
    """Run a command line. Always ends in SystemExit."""
    # Importing large libraries sets off many collections that find nothing, and so does leaving.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page lacks most scripts
    _silence_undecodable_remarks()
    loggers, handler = [logging.getLogger(name) for name in ("pwd_data", "pwd_models")], _Messages()
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        typer.main.get_command(app)(arguments)  # calling the app would replace that hook
    except ModuleNotFoundError as error:
        if error.name not in _MODEL_LIBRARIES:
            raise
        _fail(MissingExtraError("models", error.name), 1)
    except PwdError as error:
        _fail(error, 2 if isinstance(error, UsageError) else 1)
    except (OSError, sqlite3.OperationalError) as error:
        _fail(f"{error}. Check the path, its permissions and the free disk space, then run the command again.", 1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            say("Stopped. Run the same command again to finish it; for train, add --resume.")
        raise
    except MemoryError:
        _fail("The memory ran out. Close other programs or give fewer inputs at once, then run the command again.", 1)
    finally:
        for logger in loggers:
            logger.removeHandler(handler)


def _silence_undecodable_remarks() -> None:
    """rasterio fails to log a remark of GDAL's that quotes a damaged file's bytes, and Python prints a traceback."""

    def on_exception(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if trace or kind is not UnicodeDecodeError:  # one from our own code has a trace
            sys.__excepthook__(kind, error, trace)

    def on_unraisable(event: Any) -> None:
        if event.object != "rasterio._env.log_error":
            sys.__unraisablehook__(event)

    sys.excepthook, sys.unraisablehook = on_exception, on_unraisable


def _fail(message: object, code: int) -> None:
    say(f"Error: {message}")
    raise SystemExit(code)
