"""The live view of an agent run: the checklist, then one output for each step."""

from ..chat import events
from ..chat.reply import Step
from ..display.bundles import (
    Bundle,
    answer_bundle,
    checklist_bundle,
    line_bundle,
    reasoning_html,
    status_bundle,
    step_bundle,
    step_heading,
)
from ..text.plain import escape_everything
from .outputs import Slot, show
from .view import THINKING, last_lines


class AgentView:
    def __init__(self) -> None:
        self._checklist = Slot()
        self._slot = Slot()
        self._steps: list[Step] = []
        self._reasoning = self._answer = self._alert = ""

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Stepped(step, begins):
                if begins:
                    self._steps.append(step)
                    self._slot = Slot()
                    self._reasoning = self._answer = self._alert = ""
                self._checklist.draw(checklist_bundle(self._steps))
                self._slot.draw(self._frame() if begins else step_bundle(step))
                return
            case events.Finished(reply):
                show(status_bundle(reply))
                return
            case events.Retrying(notice):
                self._alert = notice
            case events.Thinking(settled, pending):
                self._reasoning, self._alert = last_lines(settled + pending), ""
            case events.Thought(shown):
                self._reasoning = last_lines(shown)
            case events.Answering(text):
                self._answer += text
            case events.Retracted():
                self._answer = ""
        self._slot.redraw(len(self._reasoning) + 3 * len(self._answer), self._frame)

    def _frame(self) -> Bundle:
        heading = line_bundle(step_heading(self._steps[-1], THINKING), self._alert, escape_everything)
        blocks = [heading["text/html"]]
        if self._reasoning:
            blocks.append(reasoning_html(self._reasoning, escape_everything))
        if self._answer:
            blocks.append(answer_bundle(self._answer)["text/markdown"])
        return {"text/markdown": "\n\n".join(blocks), "text/plain": heading["text/plain"]}
