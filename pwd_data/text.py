"""Reading a user's text file, within a limit on its size."""

import os
import re
import zipfile
import zlib
from pathlib import Path

from pwd_data.errors import InputError, UsageError

MB = 2**20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last for a password or an unknown method


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError as error:
        raise UsageError(f"--encoding must be a name such as gbk, cp949 or cp932, not {encoding!r}.") from error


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


def codec_for(data: bytes, encoding: str | None) -> str:
    """`--encoding` names the files that are not UTF-8, and one folder can hold both kinds.

    A code page's bytes can pass for UTF-8 letters of two bytes (木 in GBK is ľ), but not for Chinese or Korean.
    """
    if encoding is None:
        return "utf-8"
    text = data.decode(errors="surrogateescape")
    is_valid = not re.search("[\0\udc80-\udcff]", text)  # NUL is a sign of UTF-16
    return "utf-8" if is_valid and (text.isascii() or re.search("[^\0-\u07ff]", text)) else encoding


def decode(path: Path, data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(codec_for(data, encoding)).removeprefix("\ufeff")
    except UnicodeError as error:
        raise encoding_error(path, encoding) from error


def encoding_error(path: Path, encoding: str | None) -> InputError:
    remedy = (
        "Name its encoding: --encoding gbk (Chinese Windows), --encoding cp949 (Korean), --encoding cp932 (Japanese) "
        "or --encoding utf-16."
    )
    return InputError(path, f"its text is not {encoding or 'UTF-8'}", remedy)


def read_text(path: Path, encoding: str | None, limit: int) -> str:
    return decode(path, read_bytes(path, limit), encoding)
