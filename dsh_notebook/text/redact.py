"""Keeping the keys that we hold out of text."""

import re
from collections.abc import Iterable
from functools import lru_cache

from .secrets import HIDDEN, secret_spans
from .spans import joined, replaced

REDACTED = "[API key]"

_SHORTEST_KEY = 8
_TELLING_PREFIX = 16


class Secret:
    """A key that no repr, traceback or variable inspector shows."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value.strip()

    @classmethod
    def of(cls, value: object) -> "Secret":
        return value if isinstance(value, Secret) else cls(str(value or ""))

    def reveal(self) -> str:
        return self._value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __repr__(self) -> str:
        return REDACTED


class Redactor:
    """Replaces the given keys, also where a library has cut one short, and mends broken characters."""

    def __init__(self, keys: Iterable[Secret] = (), *, keys_only: bool = False) -> None:
        self.keys_only = keys_only
        """Whether the user wants attachments sent with their own secrets."""
        self._keys, self._pattern = _key_pattern(frozenset(key.reveal() for key in keys))

    def __call__(self, text: str) -> str:
        return self._replace_keys(text)[0]

    def split(self, text: str) -> tuple[str, str]:
        """Of text still arriving: the part that can be shown, redacted, and an end that may begin a key."""
        cut = len(text) - 1 if "\ud800" <= text[-1:] <= "\udbff" else len(text)
        whole = max((text.rfind(key) + len(key) for key in self._keys if key in text), default=0)
        for key in self._keys:
            start = text.find(key[0], max(whole, len(text) - len(key)))
            while start >= 0 and not key.startswith(text[start:]):
                start = text.find(key[0], start + 1)
            if start >= 0:
                cut = min(cut, start)
        return self(text[:cut]), text[cut:]

    def scrub(self, text: str) -> tuple[str, int]:
        """For the call log: `text` without our keys or any secret that it names, and how many went.

        >>> Redactor().scrub('connect(password="hunter2", max_tokens=100)')
        ('connect(password="[secret]", max_tokens=100)', 1)
        """
        text, count = self._replace_keys(text)
        spans = joined(secret_spans(text))
        return replaced(text, spans, lambda _: HIDDEN), count + len(spans)

    def _replace_keys(self, text: str) -> tuple[str, int]:
        # JSON can carry half of a surrogate pair, which no socket or file accepts.
        mended = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        text = text if mended == text else mended  # A batch would otherwise hold each prompt twice.
        return self._pattern.subn(REDACTED, text) if self._keys else (text, 0)


@lru_cache(maxsize=16)
def _key_pattern(values: frozenset[str]) -> tuple[list[str], re.Pattern[str]]:
    keys = sorted((key for key in values if not _is_ordinary(key)), key=lambda key: (-len(key), key))
    prefixes = [key[:_TELLING_PREFIX] for key in keys if not _is_ordinary(key[:_TELLING_PREFIX])]
    cut_short = [re.escape(prefix) + "[A-Za-z0-9_-]*" for prefix in prefixes]
    return keys, re.compile("|".join([*map(re.escape, keys), *cut_short]))


def _is_ordinary(key: str) -> bool:
    """Local servers take any key, and replacing a word or a number would damage ordinary text."""
    if len(key) < _SHORTEST_KEY or key.lower().startswith(("your", "sk-your", "sk-no-key", "sk-xxx")):
        return True
    if len(key) > 20 or key.startswith("sk-"):
        return False
    words = re.split(r"[ _.-]", key.rstrip("0123456789.-"))
    return all(
        not word or (word.isalpha() and word in (word.lower(), word.upper(), word.title())) for word in words
    )
