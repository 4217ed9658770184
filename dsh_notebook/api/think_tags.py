"""Reasoning that a server leaves in the answer, between `<think>` tags."""

from enum import Enum, auto

_OPEN, _CLOSE = "<think>", "</think>"


class _Place(Enum):
    START = auto()
    INSIDE = auto()
    UNSURE = auto()  # No opening tag came, but it may have been part of the prompt.
    GAP = auto()
    ANSWER = auto()


class ThinkSplitter:
    """Sorts content into `reasoning` and `answer` pieces, the same wherever the stream was cut."""

    def __init__(self, opening_may_be_missing: bool) -> None:
        self.reasoning: list[str] = []
        self.answer: list[str] = []
        """Replaced by a new list when a late closing tag shows that it was reasoning."""
        self._opening_may_be_missing = opening_may_be_missing
        self._server_sorts = False
        self._place = _Place.START
        self._held = ""

    def add_reasoning(self, piece: str) -> None:
        """Reasoning from a field of its own. Any in the content is then a second copy."""
        self._server_sorts = True
        self.reasoning.append(piece)

    def add_content(self, piece: str) -> None:
        if self._place is _Place.ANSWER:
            self.answer.append(piece)
            return
        text, self._held = self._held + piece, ""
        while text:
            text = self._take(text)

    def close(self) -> None:
        held, self._held = self._held, ""
        if held:
            (self.reasoning if self._place is _Place.INSIDE else self.answer).append(held)

    def _take(self, text: str) -> str:
        """Sort what can be sorted in the current place, and return what belongs to the next."""
        match self._place:
            case _Place.START:
                return self._take_start(text)
            case _Place.INSIDE:
                inside, tag, rest = text.partition(_CLOSE)
                inside = inside if tag else self._hold_back(inside)
                if inside and not self._server_sorts:
                    self.reasoning.append(inside)
                if tag:
                    self._place = _Place.GAP
                return rest
            case _Place.UNSURE:
                return self._take_unsure(text)
            case _Place.GAP:
                if text := text.lstrip("\r\n"):
                    self._place = _Place.ANSWER
                return text
        self.answer.append(text)
        return ""

    def _take_start(self, text: str) -> str:
        bare = text.lstrip()
        if bare.startswith(_OPEN):
            self._place = _Place.INSIDE
            return bare.removeprefix(_OPEN)
        if _OPEN.startswith(bare):
            self._held = text
            return ""
        unsure = self._opening_may_be_missing and not self._server_sorts
        self._place = _Place.UNSURE if unsure else _Place.ANSWER
        return text

    def _take_unsure(self, text: str) -> str:
        before, tag, rest = text.partition(_CLOSE)
        self.answer.append(before if tag else self._hold_back(before))
        if not tag:
            return ""
        so_far = "".join(self.answer)
        if _OPEN in so_far or so_far.endswith(("`", '"', "'")):  # The answer is about the tags.
            self._place = _Place.ANSWER
            return tag + rest
        self.answer = []
        self.reasoning.append(so_far)
        self._place = _Place.GAP
        return rest

    def _hold_back(self, text: str) -> str:
        start = text.rfind("<", -len(_CLOSE))
        if start >= 0 and _CLOSE.startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        return text
