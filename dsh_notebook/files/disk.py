"""Reading and writing whole files, with one-line errors."""

import gzip
import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..errors import InputError
from ..text.files import decode, write_whole
from ..text.language import tr
from ..text.plain import did_you_mean

MAX_BYTES = 200_000_000
_MAX_UNPACKED = 500_000_000  # for Word and Excel


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a reader's library raises into one line."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that we do not read.
            yield
    except ImportError as error:
        raise InputError(
            "missing-package",
            tr("Reading {name} needs the package {package}.", name=name, package=error.name or "pyarrow"),
            tr("Run {command}, and then this cell again.", command='%pip install "dsh-notebook[files]"'),
        ) from None
    except InputError:
        raise
    except Exception as error:  # Each library has many errors of its own.
        raise InputError(
            "unreadable",
            tr(
                "{name} is damaged, has a password, or is not what its ending says ({error}).",
                name=name,
                error=type(error).__name__,
            ),
            tr("Open it, save a copy with no password, and use that."),
        ) from None


def check_size(size: int, name: str, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        cause = tr("{file} holds more than {size} MB.", file=name, size=limit // 10**6)
        raise InputError("too-large", cause, tr("Use a part of it."))


def format_of(path: Path) -> str:
    """The suffix that says what a file holds, such as ".jsonl" for test.JSONL.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's content, unpacked if it is a .gz."""
    try:
        if not path.is_file():
            siblings = sorted(each.name for each in path.parent.iterdir()) if path.parent.is_dir() else []
            next_step = did_you_mean(path.name, siblings, tr("Check the path."))
            raise InputError("not-found", tr("There is no file {path}.", path=path), next_step)
        check_size(path.stat().st_size, path.name, limit)
        content = path.read_bytes()
    except OSError as error:
        cause = tr("Cannot read {path}: {reason}.", path=path, reason=error.strerror)
        raise InputError("unreadable", cause, tr("Check the path.")) from None
    if path.suffix.lower() == ".gz":
        with reading(path.name), gzip.open(io.BytesIO(content)) as packed:
            content = packed.read((limit or MAX_BYTES) + 1)
        check_size(len(content), path.name, limit)
    return content


def open_zip(content: bytes, name: str) -> ZipFile:
    archive = ZipFile(io.BytesIO(content))
    check_size(sum(part.file_size for part in archive.infolist()), name, _MAX_UNPACKED)
    return archive


def read_parquet(content: bytes, name: str, limit: int | None = None) -> Any:
    """An Arrow table. A number takes 8 bytes, and the size of text shows only as it is read."""
    from pyarrow import Table, parquet

    file, batches, size = parquet.ParquetFile(io.BytesIO(content)), [], 0
    check_size(8 * file.metadata.num_rows * file.metadata.num_columns, name, limit)
    for batch in file.iter_batches(1024):
        size += batch.nbytes
        check_size(size, name, limit)
        batches.append(batch)
    return Table.from_batches(batches, file.schema_arrow)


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
        raise bad_line(
            path.name, line, tr("not valid JSON ({reason})", reason=reason), tr("Fix that line.")
        ) from None


def bad_line(name: str, number: int, problem: object, next_step: str, kind: str = "bad-file") -> InputError:
    where = tr("{source}, line {number}", source=name, number=number)
    return InputError(kind, tr("{where}: {problem}.", where=where, problem=problem), next_step)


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
