"""Users' files: their paths as typed, and their bytes as text."""

import os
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
