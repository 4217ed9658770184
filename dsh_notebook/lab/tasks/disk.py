"""Reading and writing whole files, with one-line errors."""

import gzip
import json
import re
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...text.files import decode, write_whole
from ...text.language import tr

MAX_BYTES = 200_000_000

_FORMULA = re.compile(r"'*[=+\-@]")


def optional_module(name: str, path: Path) -> Any:
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(
            "missing-package",
            tr("{file} needs the {package} package.", file=path.name, package=package),
            tr("Run `pip install {package}`.", package=package),
        ) from None


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(
            "too-large",
            tr("{file} holds more than {size} MB.", file=path.name, size=MAX_BYTES // 10**6),
            tr("Use a part of it."),
        )


def format_of(path: Path) -> str:
    """The suffix that says what a file holds, such as ".jsonl" for test.JSONL.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is a .gz."""
    try:
        check_size(path.stat().st_size, path)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as packed:
            data = packed.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(
            "bad-file",
            tr("{file} is not a whole gzip file.", file=path.name),
            tr("Download or pack it again."),
        ) from None
    except OSError as error:
        raise InputError(
            "unreadable",
            tr("Cannot read {path}: {reason}.", path=path, reason=error.strerror),
            tr("Check the path."),
        ) from None
    check_size(len(data), path)
    return data


def read_text(path: Path, encoding: str | None) -> str:
    data = read_bytes(path)
    try:
        text = data.decode(encoding) if encoding else decode(data)
    except (UnicodeError, LookupError):
        text = None
    if text is not None:
        return text.removeprefix("\ufeff")
    if encoding:
        cause = tr("{file} is not text in {encoding}.", file=path.name, encoding=encoding)
    else:
        cause = tr("{file} is not text in a usual encoding.", file=path.name)
    raise InputError("bad-encoding", cause, tr("Name its encoding with encoding=."))


def parse_json(text: str | bytes, path: Path, line: int = 1) -> Any:
    """Parse JSON that starts on this line of the file."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", type(error).__name__)
        raise InputError(
            "bad-file",
            tr("{file}, line {line}: not valid JSON ({reason}).", file=path.name, line=line, reason=reason),
            tr("Fix that line."),
        ) from None


def write_bytes(path: Path, data: bytes, *, overwrite: bool) -> None:
    """Save the data, or leave the old file whole."""
    try:
        write_whole(path, data, overwrite=overwrite)
    except FileExistsError:
        raise InputError(
            "exists", tr("{path} exists.", path=path), tr("Choose another name, or pass overwrite=True.")
        ) from None
    except OSError as error:
        raise InputError(
            "unwritable",
            tr("Cannot write {path}: {reason}.", path=path, reason=error.strerror),
            tr("Close it if another program has it open, or choose another path."),
        ) from None


def json_bytes(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, default=_as_json)
    # Half of a surrogate pair has no UTF-8 form, and its backslash form is also its JSON escape.
    return text.encode("utf-8", "backslashreplace") + b"\n"


def _as_json(value: Any) -> object:
    """A task's row may hold whatever a DataFrame does, such as arrays and dates."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def guard(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
