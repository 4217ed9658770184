"""Users' files: their paths as typed, their bytes as text, and saves that lose nothing."""

import errno
import os
import re
import shutil
from pathlib import Path

# What editors and Excel write for Chinese and English. A wider search misreads short files.
_LIKELY_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp1252"]
# ASCII reads alike in all but UTF-16, and would outvote the one Chinese comment in a script.
_LONG_ASCII = re.compile(rb"(?<=[\t-~]{8})[\t-~]+(?=[\t-~]{8})")


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name such as Excel's `~$sales.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def encoding_of(data: bytes) -> str | None:
    import chardet

    return chardet.detect(
        _LONG_ASCII.sub(b"", data),
        include_encodings=_LIKELY_ENCODINGS,
        max_bytes=len(data) + 1,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]


def decode(data: bytes) -> str | None:
    """The text, or None if it is in none of the likely encodings."""
    encoding = encoding_of(data)
    try:
        return data.decode(encoding) if encoding else None
    except UnicodeDecodeError:  # The file ends in the middle of a character.
        return None


def write_whole(path: Path, data: bytes, *, overwrite: bool) -> None:
    """Save `data`, or raise OSError and leave the old file whole. Its permissions and links to it stay."""
    target = Path(os.path.realpath(path))
    if path.exists():
        if not overwrite:
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        if not path.is_file():  # A device or a pipe is written to, never replaced.
            path.write_bytes(data)
            return
        path.open("ab").close()  # Renaming would replace a read-only file too.
    draft = target.with_name(f".dsh-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
