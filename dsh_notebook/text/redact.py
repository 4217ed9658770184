"""Keeping API keys out of text."""

import re
from collections.abc import Iterable

REDACTED = "[API key]"
# Local servers take any key, and redacting a stand-in would damage ordinary words.
_STAND_INS = {"placeholder", "lm-studio", "not-needed", "anything", "whatever"}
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

    def __init__(self, keys: Iterable[Secret] = ()) -> None:
        values = {key.reveal() for key in keys if len(key.reveal()) >= _SHORTEST_KEY} - _STAND_INS
        self._keys = sorted(values, key=len, reverse=True)
        cut_short = [re.escape(key[:_TELLING_PREFIX]) + "[A-Za-z0-9_-]*" for key in self._keys]
        self._pattern = re.compile("|".join([*map(re.escape, self._keys), *cut_short]) or "(?!)")

    def __call__(self, text: str) -> str:
        # JSON can carry half of a surrogate pair, which no socket or file accepts.
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return self._pattern.sub(REDACTED, text) if self._keys else text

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
