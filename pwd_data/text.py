"""Reading a user's text file, within a limit on its size."""

import os
import zipfile
import zlib
from pathlib import Path

from pwd_data.errors import InputError, UsageError

MB = 2**20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last for a password or an unknown method


def check_encoding(encoding: str | None, option: str = "--encoding") -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError as error:
        raise UsageError(f"{option} must be a name such as gbk, cp949 or cp932, not {encoding!r}.") from error


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        cause = f"its {size / MB:,.0f} MB is past the limit of {limit // MB:,} MB for such a file"
        raise InputError(path, cause, "Divide it into smaller files.")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            check_size(path, os.fstat(file.fileno()).st_size, limit)
            return file.read()
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(path, f"it cannot be read ({error.strerror})", "Check its name and permissions.")


def decode(path: Path, data: bytes, encoding: str | None, option: str = "--encoding") -> str:
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise encoding_error(path, encoding, option) from error


def encoding_error(path: Path, encoding: str | None, option: str = "--encoding") -> InputError:
    remedy = (
        f"Name its encoding: {option} gbk (Chinese Windows), {option} cp949 (Korean), {option} cp932 (Japanese) "
        f"or {option} utf-16. Give files in different encodings to separate commands."
    )
    return InputError(path, f"its text is not {encoding or 'UTF-8'}", remedy)


def read_text(path: Path, encoding: str | None, limit: int, option: str = "--encoding") -> str:
    return decode(path, read_bytes(path, limit), encoding, option)
