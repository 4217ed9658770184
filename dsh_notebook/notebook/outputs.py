"""The cell's outputs, which are redrawn at a pace that their size can afford, and its prompts for input."""

import time
import uuid
from collections.abc import Callable
from typing import Any

from IPython.core.error import StdinNotImplementedError
from IPython.display import publish_display_data

from ..display.bundles import Bundle
from ..errors import InputError, Interrupted
from ..text.language import tr

EMPTY: Bundle = {"text/plain": ""}
_CHARACTERS_A_SECOND = 12_000


def is_rich(shell: Any) -> bool:
    """Whether outputs can be redrawn. A terminal would print each update again."""
    return getattr(shell, "kernel", None) is not None


def show(bundle: Bundle, metadata: dict[str, Any] | None = None, **options: Any) -> None:
    publish_display_data(bundle, metadata or {}, **options)


class Slot:
    """It takes its place among the outputs when it is first drawn."""

    def __init__(self) -> None:
        self._id = uuid.uuid4().hex
        self._drawn: Bundle | None = None
        self._rest_until = 0.0

    @property
    def placed(self) -> bool:
        return self._drawn is not None

    def draw(self, bundle: Bundle, metadata: dict[str, Any] | None = None) -> None:
        if bundle != self._drawn:
            show(bundle, metadata, transient={"display_id": self._id}, update=self.placed)
            self._drawn = bundle

    def redraw(self, size: int, make: Callable[[], Bundle]) -> bool:
        """Draw a passing frame, unless the last one was too recent for its size. Says if it did."""
        now = time.monotonic()
        if now < self._rest_until:
            return False
        self._rest_until = now + size / _CHARACTERS_A_SECOND
        self.draw(make())
        return True


def ask_user(read: Callable[[], str], otherwise: str) -> str:
    """What the user types. `otherwise` is the next step where no one can type."""
    try:
        return read()
    except KeyboardInterrupt:
        raise Interrupted(tr("Nothing was typed, so nothing changed.")) from None
    except (StdinNotImplementedError, EOFError, OSError):
        raise InputError("not-found", tr("There is no way to ask for input here."), otherwise) from None


def confirm(question: str, otherwise: str) -> bool:
    answer = ask_user(lambda: input(f"{question} [y/N] "), otherwise)
    return answer.strip().lower() in ("y", "yes", "ｙ", "是", "好")
