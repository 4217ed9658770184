"""The cell's outputs, which are redrawn at a pace that their size can afford, and its prompts for input."""

import time
import unicodedata
import uuid
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

from IPython.core.error import StdinNotImplementedError
from IPython.display import publish_display_data

from ..display.bundles import Bundle
from ..errors import InputError, Interrupted
from ..text.language import tr

EMPTY: Bundle = {"text/plain": ""}
_TEXT_TYPES = {"text/plain", "text/markdown", "text/html"}
_CHARACTERS_A_SECOND = 12_000
_ANSWERS = dict.fromkeys(["y", "yes", "是", "好"], True) | dict.fromkeys(["", "n", "no", "否", "不"], False)


def is_rich(shell: Any) -> bool:
    """Whether outputs can be redrawn. A terminal would print each update again."""
    return getattr(shell, "kernel", None) is not None


def show(bundle: Bundle, metadata: dict[str, Any] | None = None, **options: Any) -> None:
    publish_display_data(bundle, metadata or {}, **options)


def news(text: str, seen: str) -> str:
    """What a screen that can only be added to still lacks. A long text may have lost its middle since."""
    if text.startswith(seen):
        return text[len(seen) :]
    if len(seen) > 200 and (position := text.rfind(seen[-200:])) >= 0:
        return text[position + 200 :]
    pairs = zip(text.splitlines(keepends=True), seen.splitlines(keepends=True), strict=False)
    return text[sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]


class Transcript:
    """For Qt Console, Spyder and jupyter_console, which print an output's first frame and ignore updates.

    The plain text of a first frame is all that they have not seen yet. A notebook shows the frame's HTML or
    Markdown instead, and an update then puts the plain text right, so no front end has to be recognised.
    """

    def __init__(self) -> None:
        self._unseen: dict[Slot, str] = {}
        self._seen: dict[Slot, str] = {}

    def note(self, slot: "Slot", text: str) -> None:
        self._unseen[slot] = text

    def take(self) -> str:
        new = [news(text, self._seen.get(slot, "")).removeprefix("\n") for slot, text in self._unseen.items()]
        self._seen, self._unseen = self._seen | self._unseen, {}
        return "\n".join(filter(None, new))

    def flush(self) -> bool:
        """Catch up now, as before a question. Says if it had to add an empty output."""
        behind = any(text not in ("", self._seen.get(slot)) for slot, text in self._unseen.items())
        if behind:
            Slot(self).draw(EMPTY)
        return behind


class Slot:
    """It takes its place among the outputs when it is first drawn."""

    def __init__(self, transcript: Transcript) -> None:
        self._id, self._transcript = uuid.uuid4().hex, transcript
        self._drawn: Bundle | None = None
        self._rest_until = 0.0

    @property
    def placed(self) -> bool:
        return self._drawn is not None

    def draw(self, bundle: Bundle, metadata: dict[str, Any] | None = None, *, passing: bool = False) -> None:
        """A console is not told of a `passing` frame."""
        if not self.placed and bundle.keys() - _TEXT_TYPES:  # A console draws a picture, and not its text.
            self._transcript.flush()
        self._transcript.note(self, "" if passing else bundle.get("text/plain", ""))
        if not self.placed:
            first = bundle | {"text/plain": self._transcript.take()}
            if first != bundle and len(bundle) == 1:  # Or a notebook would flash this text.
                first["text/html"] = ""
            self._send(first, metadata)
        self._send(bundle, metadata)

    def redraw(self, size: int, make: Callable[[], Bundle]) -> bool:
        """Draw a passing frame, unless the last one was too recent for its size. Says if it did."""
        now = time.monotonic()
        if now < self._rest_until:
            return False
        self._rest_until = now + size / _CHARACTERS_A_SECOND
        self.draw(make(), passing=True)
        return True

    def _send(self, bundle: Bundle, metadata: dict[str, Any] | None) -> None:
        try:
            if bundle != self._drawn:
                show(bundle, metadata, transient={"display_id": self._id}, update=self.placed)
                self._drawn = bundle
        except KeyboardInterrupt:
            if not self.placed:  # It may have reached the page, where nothing would ever redraw it.
                show(EMPTY, None, transient={"display_id": self._id}, update=True)
                self._id = uuid.uuid4().hex
            raise


def ask_user(read: Callable[[], str], otherwise: str) -> str:
    """What the user types. `otherwise` is the next step where no one can type."""
    try:
        return read()
    except KeyboardInterrupt:
        raise Interrupted(tr("Nothing was typed, so nothing changed.")) from None
    except (StdinNotImplementedError, EOFError, OSError):
        raise InputError("not-found", tr("There is no way to ask for input here."), otherwise) from None


def confirm(question: Callable[[], str], otherwise: str) -> bool:
    """Asks until the answer is yes or no. Enter alone is no."""
    hint = ""
    while True:
        typed = ask_user(partial(input, f"{hint}{question()} [y/N] "), otherwise)
        if (answer := _ANSWERS.get(unicodedata.normalize("NFKC", typed).strip().lower())) is not None:
            return answer
        hint = tr("Please answer y or n.") + " "
