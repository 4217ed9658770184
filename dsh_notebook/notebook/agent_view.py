"""The live view of an agent's run, in a notebook and in a terminal."""

import shutil
import sys
import time
from dataclasses import dataclass, field
from itertools import takewhile

from IPython.display import clear_output

from ..chat import events
from ..chat.reply import Output, Step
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
from ..text.plain import escape_everything, one_line
from .outputs import EMPTY, Slot, Transcript, show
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
                self._checklist.count(step)
                self._draw_checklist(step)
                self._drawn.append(_Drawn(Section(step, 0, [])))
                self._reasoning = self._answer = self._alert = ""
                self._draw([Output(self._frame(), {})])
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

    def before_asking(self) -> str:
        """Gives the label of the code that waits."""
        self._outputs += 1 + self._transcript.flush()
        # A question travels apart from the outputs. If it overtook the clearing, that would remove its box.
        time.sleep(max(0.0, self._cleared_at + _CLEARING_SECONDS - time.monotonic()))
        return self._drawn[-1].section.label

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
            self._draw(section_outputs(section, drawn.opening))

    def _draw(self, outputs: list[Output]) -> None:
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
            slot.draw(output.data, output.metadata)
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
        self._redraws = sys.stdout.isatty()
        self._checklist = Checklist()
        self._todos: object = None
        self._section: Section | None = None
        self._start_section()

    def _start_section(self) -> None:
        self._code_printed = self._outcome_printed = False
        self._printed = self._passing_line = ""
        self._errors_printed = 0

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Stepped(step, begins=True):
                self._checklist.count(step)
                self._section = Section(step, 0, [])
                self._start_reply()
                self._start_section()
                self._say("\n" + " · ".join(self._section.heading("")))
            case events.Stepped(step):
                self._show_translation()
                self._print_step(step)
            case events.Finished(reply):
                if reply.steps:
                    self._print_step(reply.steps[-1])
                super().watch(event)
            case _:
                super().watch(event)

    def before_asking(self) -> str:
        return self._section.label if self._section else ""

    def _print_step(self, step: Step) -> None:
        if not self._section or self._section.step is not step:
            return
        for section in sections(step)[self._section.position :]:
            if section.position > self._section.position:
                self._start_section()
                self._say("\n" + " · ".join(section.heading("")))
            self._section = section
            self._print_section(section)
        if self._todos != (step.todos, step.skipped) and step.todos:
            self._todos = step.todos, step.skipped
            self._say(self._checklist.bundle(step)["text/plain"])

    def _print_section(self, section: Section) -> None:
        action = section.code
        if action and action.code and not self._outcome_printed:
            if not self._code_printed:
                self._say(action.code)
                self._code_printed = True
            self._outcome_printed = action.state not in ("waiting", "running")
            text = "\n".join(output.data["text/plain"] for output in action.shown)
            self._print_output(f"{text}\n" if text and self._outcome_printed else text)
            if action.state in ("declined", "interrupted"):
                self._say(f"[{section.state}]", dim=True)
        if action and action.state == "running":
            return
        if errors := section.errors[self._errors_printed :].strip("\n"):
            self._say(errors)
        self._errors_printed = len(section.errors)

    def _print_output(self, text: str) -> None:
        """Whole lines are printed once. The last one, perhaps a progress bar, is written over in place."""
        lines, line_break, last = text.rpartition("\n")
        lines += line_break
        if self._passing_line:
            print("\r\x1b[K", end="", flush=True)
        self._write(lines[_printed_length(lines, self._printed) :])
        self._printed = lines
        if self._redraws:
            # It must not wrap, and a Chinese character is two columns wide.
            columns = shutil.get_terminal_size().columns - 2
            self._passing_line = one_line(last, columns if last.isascii() else columns // 2)
            print(self._passing_line, end="", flush=True)


def _printed_length(text: str, printed: str) -> int:
    """Where the news begins in `text`. A long one has lost its middle since `printed` was taken from it."""
    if text.startswith(printed):
        return len(printed)
    end = printed[-200:]
    if (position := text.rfind(end)) >= 0:
        return position + len(end)
    pairs = zip(text.splitlines(keepends=True), printed.splitlines(keepends=True), strict=False)
    return sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
