"""The live view of one reply: reasoning, then the answer, then the status line.

Only the end of the text is redrawn. What is finished goes into outputs that grow geometrically, which
keeps the bytes sent linear, and the outputs fewer than the 50 that JupyterLab shows.
"""

from ..chat import events
from ..chat.formats import MARKDOWN, Format
from ..chat.reply import Reply
from ..display.bundles import (
    Bundle,
    answer_bundle,
    details_html,
    fold_bundle,
    level_html,
    line_bundle,
    reasoning_html,
    status_bundle,
)
from ..display.status import decision_parts
from ..text.plain import fence, visible
from .outputs import EMPTY, Slot

_SMALLEST_PAGE = 300  # characters
_LARGEST_LIVE = 8000
_LAST_LINES = 2000
THINKING = "思考中 Thinking…"


def last_lines(text: str) -> str:
    """The end of a text that is too long to redraw whole."""
    return text if len(text) <= _LAST_LINES else "…" + text[-_LAST_LINES:]


class ReplyView:
    def __init__(self) -> None:
        self._top, self._tail = Slot(), Slot()
        self._heading: list[str] = []
        self._format = MARKDOWN
        self._in_top: int | None = None
        """How much reasoning the top output holds, once it holds any."""
        self._retry = ""
        self._answer: _Answer | None = None

    def watch(self, event: events.Event) -> None:
        if isinstance(event, events.Thinking | events.Thought) and self._answer_is_on_top():
            self._top = Slot()  # Reasoning that began after the answer goes below it.
        match event:
            case events.Started(reply):
                self._heading, self._format = decision_parts(reply.decision), reply.format
            case events.Waiting(seconds):
                waited = f"waiting {seconds:.0f} s" if seconds >= 2 else "waiting"
                self._top.draw(line_bundle([*self._heading, waited], self._retry))
            case events.Retrying(notice):
                self._retry = notice
                self._top.draw(line_bundle(self._heading, notice))
            case events.Thinking(settled, pending):
                self._think(settled, pending)
            case events.Thought(shown, original):
                self._in_top = len(shown)
                self._top.draw(fold_bundle(shown, original))
            case events.Answering(text, last):
                self._answer = self._answer or _Answer(self._next_slot(), self._format)
                self._answer.add(text, last)
            case events.Retracted() if self._answer:
                slots, self._answer = self._answer.slots, None
                for slot in slots:
                    slot.draw(EMPTY)
                self._tail = slots[-1] if slots[-1] is not self._top else Slot()
            case events.Finished(reply):
                self._finish(reply)

    def _answer_is_on_top(self) -> bool:
        return self._answer is not None and self._answer.slots[0] is self._top

    def _next_slot(self) -> Slot:
        return self._top if self._in_top is None else self._tail

    def _think(self, settled: str, pending: str) -> None:
        start = self._in_top or 0
        if self._answer:  # Translations are still landing, and the answer has the other output.
            self._top.redraw(len(settled) + len(pending), lambda: self._open_fold(settled + pending))
            return
        cut = settled.rfind("\n", start) + 1 or len(settled)
        if self._in_top is None or cut - start > max(_SMALLEST_PAGE, start // 5):
            self._in_top = start = cut
            self._top.draw(self._open_fold(settled[:cut]))
        tail = settled[start:] + pending
        tail = last_lines(tail) if len(tail) > 4 * _LARGEST_LIVE else tail
        self._tail.redraw(len(tail), lambda: {"text/html": reasoning_html(tail)})

    def _open_fold(self, text: str) -> Bundle:
        title = f"{THINKING} {level_html(self._heading[0])}"
        html = details_html(title, reasoning_html(text) if text else "", opened=True)
        return {"text/html": html, "text/plain": THINKING}

    def _finish(self, reply: Reply) -> None:
        (Slot() if self._answer else self._next_slot()).draw(status_bundle(reply))


class _Answer:
    def __init__(self, slot: Slot, format: Format) -> None:
        self.slots = [slot]
        self._format = format
        self._open = ""
        self._frozen = 0
        self._searched = 0
        """The open text's length when it was last searched for finished blocks."""
        self._stale = False

    def add(self, text: str, last: bool) -> None:
        self._open += text
        self._stale = self._stale or bool(text)
        if last:
            self.slots[-1].draw(answer_bundle(self._open, self._format))
        elif self._stale:
            self._freeze()
            oversized = len(self._open) > max(_LARGEST_LIVE, self._frozen)
            size = _LAST_LINES if oversized else len(self._open)
            self._stale = not self.slots[-1].redraw(size, lambda: self._frame(oversized))

    def _frame(self, oversized: bool) -> Bundle:
        if not oversized:
            return answer_bundle(self._open, self._format)
        end = last_lines(self._open)
        return {"text/markdown": fence(end), "text/plain": visible(end)}

    def _freeze(self) -> None:
        page = max(_SMALLEST_PAGE, self._frozen // 3)
        if not self._format.has_blocks or len(self._open) < max(page, self._searched * 1.25):
            return
        from ..text.markdown_parser import finished_length

        cut = finished_length(self._open)
        if cut >= page:
            finished, self._open = self._open[:cut], self._open[cut:]
            self.slots[-1].draw(answer_bundle(finished))
            self.slots.append(Slot())
            self._frozen += cut
        self._searched = len(self._open)
