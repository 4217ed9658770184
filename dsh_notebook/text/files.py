"""Users' files: their paths as typed, their bytes as text, and saves that lose nothing."""

import errno
import os
import re
import shutil
from pathlib import Path

# What editors and Excel write for Chinese and English. A wider search misreads short files.
_LIKELY_ENCODINGS = frozenset({"utf-8", "utf-8-sig", "utf-16le", "utf-16be", "gbk", "big5", "windows-1252"})
_CHINESE_IN_UTF8 = re.compile(rb"(?:[\xe4-\xe9][\x80-\xbf]{2}){4}")


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name such as Excel's `~$sales.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def decode(data: bytes) -> str | None:
    """The text, or None if it is in none of the likely encodings."""
    from turbohtml.detect import Detection, detect  # Firefox's detector. chardet makes Colab's requests warn.

    # Without its tags, since code that quotes <meta charset=...> does not speak of itself.
    codec = detect(data.replace(b"<meta", b""), Detection(allowed=_LIKELY_ENCODINGS)).codec
    text = data.decode(codec or "utf-8", "replace").removeprefix("\ufeff")
    is_damaged = "utf" not in str(codec) and _CHINESE_IN_UTF8.search(data)  # Or it would pass as nonsense.
    return None if is_damaged or "\0" in text else text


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
