"""The live view of an agent's run, in a notebook and in a terminal."""

import time
from dataclasses import dataclass, field

from IPython.display import clear_output

from ..chat import events
from ..chat.reply import Action, Output, Reply, Step
from ..display.bundles import Bundle, answer_bundle, status_bundle, window_html
from ..display.status import stall
from ..display.steps import (
    MOST_OUTPUTS,
    Checklist,
    Section,
    earlier_steps,
    folded,
    heading_bundle,
    opening,
    section_outputs,
    sections,
)
from ..text.language import tr
from ..text.plain import escape_everything
from .outputs import EMPTY, Slot, Transcript, news, show
from .terminal import TerminalView
from .view import last_lines

_CLEARING_SECONDS = 1.0


@dataclass
class _Drawn:
    """A section and its place among the outputs."""

    section: Section
    slots: list[Slot] = field(default_factory=list)
    opening: Bundle | None = None
    outputs: list[Output] = field(default_factory=list)


class AgentView:
    """Each answer to a question is an output too, and only clearing the cell removes it.

    So when the outputs near the number that JupyterLab shows, the cell is cleared and drawn again with the
    earlier steps folded into one. The code that waits for an answer is always the last thing shown.
    """

    def __init__(self) -> None:
        self._transcript = Transcript()
        self._checklist, self._checklist_slot = Checklist(), Slot(self._transcript)
        self._folds: list[Bundle] = []
        self._drawn: list[_Drawn] = []
        self._outputs = 1
        self._cleared_at = -_CLEARING_SECONDS
        self._reasoning = self._answer = self._alert = ""

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Stepped(step, begins=True):
                self._draw_checklist(step)
                self._drawn.append(_Drawn(Section(step, 0, [])))
                self._reasoning = self._answer = self._alert = ""
                self._draw([Output(self._frame(), {})], passing=True)
                return
            case events.Stepped(step):
                self._draw_step(step)
                return
            case events.Finished(reply):
                if reply.steps:
                    self._draw_step(reply.steps[-1])
                Slot(self._transcript).draw(status_bundle(reply))
                return
            case events.Waiting(seconds):
                self._alert = stall(seconds) or self._alert
            case events.Retrying(notice):
                self._alert = notice
            case events.Thinking(settled, pending):
                self._reasoning, self._alert = settled + pending, ""
            case events.Thought(shown):
                self._reasoning = shown
            case events.Answering(text) if text:
                self._answer, self._alert = self._answer + text, ""
            case events.Retracted():
                self._answer = ""
        size = len(last_lines(self._reasoning)) + 3 * len(self._answer)
        self._drawn[-1].slots[0].redraw(size, self._frame)

    def question(self) -> str:
        """Make ready to ask about the code that waits."""
        self._outputs += 1 + self._transcript.flush()
        # A question travels apart from the outputs. If it overtook the clearing, that would remove its box.
        time.sleep(max(0.0, self._cleared_at + _CLEARING_SECONDS - time.monotonic()))
        return self._drawn[-1].section.question

    def _frame(self) -> Bundle:
        heading = heading_bundle(self._drawn[-1].section, tr("Thinking…"), self._alert)
        blocks = [heading["text/html"]]
        if self._reasoning:
            blocks.append(window_html(self._reasoning, escape_everything))
        if self._answer:
            blocks.append(answer_bundle(self._answer)["text/markdown"])
        return {"text/markdown": "\n\n".join(blocks), "text/plain": heading["text/plain"]}

    def _draw_checklist(self, step: Step) -> None:
        self._checklist_slot.draw(self._checklist.bundle(step))

    def _draw_step(self, step: Step) -> None:
        if not self._drawn or self._drawn[-1].section.step is not step:  # Stop came before it was drawn.
            return
        self._draw_checklist(step)
        for section in sections(step)[self._drawn[-1].section.position :]:
            if section.position > self._drawn[-1].section.position:
                self._drawn.append(_Drawn(section))
            drawn = self._drawn[-1]
            drawn.section, drawn.opening = section, drawn.opening or opening(section)
            self._draw(section_outputs(section, drawn.opening), section.is_pending)

    def _draw(self, outputs: list[Output], passing: bool) -> None:
        """Bring the last section's outputs up to date."""
        drawn = self._drawn[-1]
        added = len(outputs) - len(drawn.slots)
        if added > 0 and self._outputs + added > MOST_OUTPUTS:
            self._fold_earlier_steps()
        while len(drawn.slots) < len(outputs):
            drawn.slots.append(Slot(self._transcript))
            self._outputs += 1
        drawn.outputs = outputs
        for slot, output in zip(drawn.slots, outputs, strict=False):
            slot.draw(output.data, output.metadata, passing=passing)
        for slot in drawn.slots[len(outputs) :]:  # The code has cleared its output.
            slot.draw(EMPTY)

    def _fold_earlier_steps(self) -> None:
        *earlier, current = self._drawn
        self._folds += [folded(each.section, each.outputs) for each in earlier]
        self._drawn, current.slots, self._checklist_slot = [current], [], Slot(self._transcript)
        clear_output(wait=True)
        self._draw_checklist(current.section.step)
        show(earlier_steps(self._folds))
        self._outputs, self._cleared_at = 2, time.monotonic()


class AgentTerminalView(TerminalView):
    def __init__(self, translating: bool) -> None:
        super().__init__(translating)
        self._checklist = Checklist()
        self._printed: dict[object, str] = {}
        self._open: object = None

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Stepped(step) | events.Finished(Reply(steps=[*_, step])):
                self._show_translation()
                self._print_step(step)
            case _:
                self._open = None
        super().watch(event)

    def question(self) -> str:
        self._write("\n" * self._line_open)
        self._open = None
        return self._section.question

    def _print_step(self, step: Step) -> None:
        for section in sections(step):
            self._section, name = section, (step.number, section.position)
            if name not in self._printed:  # Its item is not known yet. The checklist will name it.
                level, _, *why = section.heading()
                self._say("\n" + " · ".join([level, tr("Step {number}", number=section.label), *why]))
            if not section.is_pending:
                self._print("checklist", [self._checklist.bundle(step)["text/plain"]])
            action = section.code or Action("")
            text = "\n".join(output.data["text/plain"] for output in action.shown)
            self._print(name, [action.code, text, section.errors, section.ending])

    def _print(self, name: object, parts: list[str]) -> None:
        text, seen = "\n".join(filter(None, parts)), self._printed.get(name, "")
        self._printed[name], new = text, news(text, seen)
        if not new:
            return
        if name != self._open:
            new = "\n" * self._line_open + new.removeprefix("\n")
        elif not text.startswith(seen):  # Its last line is written over, as a progress bar's is.
            print("\r", end="")
        self._write(new)
        self._open = name
