"""Bytes to text."""

from charset_normalizer import from_bytes

# What editors and Excel write for Chinese and English. A wider search misreads short files.
_LIKELY = ["utf_8", "utf_16", "gb18030", "big5", "cp1252"]


def decode(content: bytes) -> str | None:
    """The text, or None if it is in none of the likely encodings."""
    best = from_bytes(content, cp_isolation=_LIKELY).best()
    return None if best is None else str(best)
