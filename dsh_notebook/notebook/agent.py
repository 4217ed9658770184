"""`%%deepseek --agent`: lending the agent this kernel and the user's say, and showing its steps."""

from functools import partial
from typing import Any

from ..agent.loop import AgentRun
from ..agent.tools import Kernel
from ..chat import events
from ..chat.reply import Reply, Step
from ..chat.request import Question
from ..chat.session import Session
from ..display.bundles import (
    Bundle,
    answer_bundle,
    line_bundle,
    reasoning_html,
    status_bundle,
)
from ..display.steps import action_lines, checklist_bundle, step_bundle, step_heading
from ..text.language import tr
from ..text.plain import escape_everything
from .outputs import Slot, confirm, is_rich, show
from .runner import run_code
from .terminal import TerminalView
from .view import last_lines


def run_agent(shell: Any, session: Session, question: Question, yes: bool, dry_run: bool) -> Reply | None:
    run = AgentRun(session, question)
    if dry_run:
        print(run.next_request())
        return None

    def approve(code: str) -> bool:
        return yes or confirm("Run the code above?", tr("No code ran. Add --yes to run it unasked."))

    view = AgentView() if is_rich(shell) else AgentTerminalView(session.settings.translate)
    return run.run(Kernel(approve, partial(run_code, shell)), view.watch)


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
        heading = line_bundle(step_heading(self._steps[-1], tr("Thinking…")), self._alert, escape_everything)
        blocks = [heading["text/html"]]
        if self._reasoning:
            blocks.append(reasoning_html(self._reasoning, escape_everything))
        if self._answer:
            blocks.append(answer_bundle(self._answer)["text/markdown"])
        return {"text/markdown": "\n\n".join(blocks), "text/plain": heading["text/plain"]}


class AgentTerminalView(TerminalView):
    def __init__(self, translating: bool) -> None:
        super().__init__(translating)
        self._steps: list[Step] = []
        self._checklist: list[dict[str, str]] = []
        self._lines_printed = 0

    def watch(self, event: events.Event) -> None:
        if isinstance(event, events.Stepped):
            self._step(event.step, event.begins)
        else:
            super().watch(event)

    def _step(self, step: Step, begins: bool) -> None:
        if begins:
            self._steps.append(step)
            self._start_reply()
            self._lines_printed = 0
            self._say("\n" + " · ".join(step_heading(step, "")[:-1]))
            return
        self._show_translation()
        lines = [line for action in step.actions for line in action_lines(action)]
        for line in lines[self._lines_printed :]:
            self._say(line)
        self._lines_printed = len(lines)
        if step.todos != self._checklist:
            self._checklist = step.todos
            self._say(checklist_bundle(self._steps)["text/plain"])
