"""Users' files: their paths as typed, their bytes as text, and saves that lose nothing."""

import codecs
import errno
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

# What Windows writes for Chinese and English, and the bytes of each one's everyday characters. No library
# will do: chardet 7 makes Colab's `requests` warn, and charset_normalizer reads "It’s" as Chinese.
_EVERYDAY = {
    "gb18030": re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp1252": re.compile(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])"),
    "big5": re.compile(rb"[\xa1-\xc6][\x40-\x7e\xa1-\xfe]"),
}
_ASCII = bytes(range(128))


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name such as Excel's `~$sales.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def decode(data: bytes) -> str | None:
    """UTF-8 or UTF-16, or else the encoding that gives the fewest rare characters. None if most are rare."""
    even, odd = data[:1000:2].count(0), data[1:1000:2].count(0)
    with suppress(UnicodeDecodeError):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16")
        if max(even, odd) > 4 * min(even, odd) + 1:  # In UTF-16, half of each ASCII character is 0.
            return data.decode("utf-16-le" if odd > even else "utf-16-be")
        return data.decode("utf-8-sig")
    rare = {name: len(usual.sub(b"", data).translate(None, _ASCII)) for name, usual in _EVERYDAY.items()}
    for name in sorted(rare, key=rare.__getitem__):
        if rare[name] <= 2 + 0.7 * len(data.translate(None, _ASCII)):
            with suppress(UnicodeDecodeError):
                return data.decode(name)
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
