"""Reading and writing whole files, with one-line errors."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..text.files import decode

MAX_BYTES = 200_000_000


def optional_module(name: str, path: Path) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            "missing-package", f"{path.name} needs the {name} package.", f"Run `pip install {name}`."
        ) from None


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(
            "too-large", f"{path.name} holds more than {MAX_BYTES // 10**6} MB.", "Use a part of it."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError("unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_text(path: Path, encoding: str | None) -> str:
    data = read_bytes(path)
    try:
        text = data.decode(encoding) if encoding else decode(data)
    except (UnicodeError, LookupError):
        text = None
    if text is None:
        raise InputError(
            "bad-value",
            f"{path.name} is not text in {encoding or 'a usual encoding'}.",
            "Name its encoding with encoding=.",
        )
    return text.removeprefix("\ufeff")


def parse_json(text: str | bytes, path: Path, line: int = 1) -> Any:
    """Parse JSON that starts on this line of the file."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", type(error).__name__)
        raise InputError(
            "bad-file", f"{path.name}, line {line}: not valid JSON ({cause}).", "Fix that line."
        ) from None


def write_bytes(path: Path, data: bytes, *, overwrite: bool) -> None:
    try:
        with path.open("wb" if overwrite else "xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(
            "unwritable", f"{path} exists.", "Choose another name, or pass overwrite=True."
        ) from None
    except OSError as error:
        raise InputError(
            "unwritable", f"Cannot write {path}: {error.strerror}.", "Choose another path."
        ) from None


def json_bytes(value: object) -> bytes:
    # Half of a surrogate pair has no UTF-8 form, and its backslash form is also its JSON escape.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"
