"""The live view of one reply: reasoning, then the answer, then the status line.

Only the end of the text is redrawn. Reasoning passes through a window, and is rendered once, when it ends.
The answer's finished blocks go into outputs that grow geometrically, which keeps the bytes sent linear, and
the outputs fewer than the 50 that JupyterLab shows.
"""

from collections.abc import Callable

from ..chat import events
from ..chat.formats import Format
from ..chat.reply import Reply
from ..chinese.detect import judge
from ..display.bundles import Bundle, answer_bundle, fold_bundle, line_bundle, status_bundle, window_html
from ..display.status import decision_parts, score_hint, stall
from ..text.language import tr
from ..text.plain import fence, one_line, visible
from .outputs import EMPTY, Slot, Transcript

_SMALLEST_PAGE = 300  # characters
_LARGEST_LIVE = 8000
_LAST_LINES = 2000


def last_lines(text: str) -> str:
    """The end of a text that is too long to redraw whole."""
    return text if len(text) <= _LAST_LINES else "…" + text[-_LAST_LINES:]


class ReplyView:
    _reply: Reply

    def __init__(self, translating: bool) -> None:
        self._translating = translating
        self._transcript = Transcript()
        self._free = [Slot(self._transcript)]
        """The outputs below the text. The first holds the waiting or status line, until text needs it."""
        self._fold: Slot | None = None
        self._answer: _Answer | None = None
        self._retry = ""
        self._finished = self._stalled = False

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Started(reply):
                self._start(reply)
            case events.Waiting(seconds):
                self._wait(seconds)
            case events.Retrying(notice) if self._finished:
                self._free[0].draw(status_bundle(self._reply, alert=notice))
            case events.Retrying(notice):
                self._retry = notice
                self._free[0].draw(self._heading(alert=notice))
            case events.Thinking(settled, pending, new):
                self._resume(new)
                self._fold = self._fold or self._take_slot()
                self._fold.redraw(_LAST_LINES, lambda: self._window(settled, pending, new))
            case events.Thought(shown, original):
                self._fold = self._fold or self._take_slot()
                self._fold.draw(fold_bundle(shown, original))
            case events.Answering(text, last):
                self._resume(text)
                self._answer = self._answer or _Answer(self._take_slot, self._reply.format)
                self._answer.add(text, last)
            case events.Retracted() if self._answer:
                for slot in self._answer.slots:
                    slot.draw(EMPTY)
                self._free, self._answer = self._answer.slots + self._free, None
            case events.Finished(reply):
                self._reply, self._finished = reply, True
                if self._free[0].placed and (self._fold or self._answer):  # A console needs a new output.
                    self._free[0].draw(EMPTY)
                    self._free = [Slot(self._transcript)]
                self._free[0].draw(status_bundle(reply))

    def _start(self, reply: Reply) -> None:
        """After a rejected answer, the next try goes below it."""
        if self._finished:
            self._take_slot()
        self._reply, self._fold, self._answer, self._retry = reply, None, None, ""
        self._finished = self._stalled = False

    def _take_slot(self) -> Slot:
        slot, *rest = self._free
        self._free = rest or [Slot(self._transcript)]
        return slot

    def _heading(self, *more: str, alert: str = "") -> Bundle:
        decision = self._reply.decision
        return line_bundle([*decision_parts(decision), *more], alert, hint=score_hint(decision))

    def _wait(self, seconds: float) -> None:
        if not (self._fold or self._answer):
            waited = tr("waiting {seconds:.0f} s", seconds=seconds) if seconds >= 2 else tr("waiting")
            self._free[0].draw(self._heading(waited, alert=self._retry))
        elif words := stall(seconds):
            self._stalled = True
            self._free[0].draw(line_bundle([], words))

    def _resume(self, new: str) -> None:
        if new and self._stalled:
            self._stalled = False
            self._free[0].draw(EMPTY)

    def _window(self, settled: str, pending: str, new: str) -> Bundle:
        only_translating = self._translating and self._answer and not new
        heading = self._heading(tr("Translating the reasoning…") if only_translating else tr("Thinking…"))
        if only_translating or (self._translating and judge(pending[:_SMALLEST_PAGE], partial=True).foreign):
            # Kept to a line, or it would push the Chinese out of the window before anyone read it.
            waiting = tr("translating: …{text}", text=one_line(pending[-100:]))
            html = window_html(settled) + line_bundle([waiting])["text/html"]
        else:
            html = window_html(settled + pending)
        return {"text/html": heading["text/html"] + html, "text/plain": heading["text/plain"]}


class _Answer:
    def __init__(self, take_slot: Callable[[], Slot], format: Format) -> None:
        self.slots: list[Slot] = []
        self._take_slot, self._format = take_slot, format
        self._open_slot: Slot | None = None
        self._open = ""
        self._frozen = 0
        self._searched = 0
        """The open text's length when it was last searched for finished blocks."""
        self._stale = self._held = False

    def add(self, text: str, last: bool) -> None:
        self._open += text
        self._stale = self._stale or bool(text)
        if last:
            self._slot().draw(answer_bundle(self._open, self._format))
        elif len(text) > _LARGEST_LIVE and not self._held:
            self._held = True  # The end usually follows such a burst, and then one parse does for all of it.
        elif self._stale:
            self._held = False
            self._freeze()
            oversized = len(self._open) > max(_LARGEST_LIVE, self._frozen)
            size = _LAST_LINES if oversized else len(self._open)
            self._stale = not self._slot().redraw(size, lambda: self._frame(oversized))

    def _slot(self) -> Slot:
        if not self._open_slot:
            self._open_slot = self._take_slot()
            self.slots.append(self._open_slot)
        return self._open_slot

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
            self._slot().draw(answer_bundle(finished))
            self._open_slot = None
            self._frozen += cut
        self._searched = len(self._open)
