"""Users' files: their paths as typed, their bytes as text, and saves that lose nothing."""

import errno
import os
import shutil
from pathlib import Path

# What editors and Excel write for Chinese and English. A wider search misreads short files.
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp950", "cp1252"]


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name such as Excel's `~$sales.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def decode(data: bytes) -> str | None:
    """The text, or None if it is in none of the likely encodings."""
    from charset_normalizer import from_bytes

    # Prompts are full of code and symbols, which the default threshold takes for a wrong encoding.
    readings = from_bytes(data, cp_isolation=_LIKELY_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # Valid UTF-8 is no accident, even where another reading looks more like a language.
    best = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    return None if best is None else str(best)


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
