"""The agent loop: route, ask, carry out the tool calls, and go round again."""

import time
from dataclasses import replace

from ..api.providers import Message, assistant_message
from ..api.usage import Usage, total_costs, total_usage
from ..chat import pipeline
from ..chat.budget import Budget
from ..chat.events import Event, Finished, Started, Stepped, Watcher
from ..chat.executions import current_execution
from ..chat.reply import Reply, Step, Translation
from ..chat.request import Question, Request
from ..chat.session import Session
from ..effort.messages import ToolErrors
from ..effort.steps import StepEffort
from ..errors import DeepSeekError, Interrupted, Note
from .tools import INSTRUCTION, TOOLS, Kernel, carry_out


class AgentRun:
    def __init__(self, session: Session, question: Question) -> None:
        self._session = session
        question = replace(question, instruction=INSTRUCTION, tools=TOOLS)
        self._turn, self._question = session.conversations.join(question, session.settings)
        self._messages: list[Message] = []
        self._effort = StepEffort(session.price, weigh_cache=session.settings.weigh_cache, plans_first=True)
        self._budget = Budget(session)
        self._steps: list[Step] = []
        self._errors = ToolErrors()

    @property
    def _todos(self) -> list[dict[str, str]]:
        return self._steps[-1].todos if self._steps else []

    def next_request(self) -> Request:
        todo = "\n".join(item["content"] for item in self._todos if item["status"] == "in_progress") or None
        question = replace(self._question, later=[*self._messages], todo=todo, errors=self._errors.count)
        decision = pipeline.route(self._session, question)
        if self._session.settings.effort == "auto":
            decision = self._effort.choose(decision, self._errors.count)
        return pipeline.build_request(self._session, question, decision)

    def run(self, kernel: Kernel, watch: Watcher) -> Reply:
        """The reply of the whole run, with its steps. Whatever is raised carries the same."""
        started = time.monotonic()
        request = self.next_request()
        result = request.empty_reply()
        failure: DeepSeekError | Interrupted | None = None
        try:
            result.error = self._work(request, kernel, watch)
            result.status = "truncated" if result.error else "complete"
        except (KeyboardInterrupt, DeepSeekError) as error:
            failure = pipeline.mark_failed(result, error, request.redact)
        _add_up(result, self._steps)
        result.seconds = time.monotonic() - started
        watch(Finished(result))
        if failure:
            raise failure from None
        if self._steps:
            self._session.conversations.finish(
                self._turn, [*self._question.messages, *self._messages], result
            )
        return result

    def _work(self, request: Request, kernel: Kernel, watch: Watcher) -> Note:
        """Take steps until the model answers. Returns why it stopped short, if it did."""
        while True:
            pipeline.look_up(self._session, request, current_execution())
            if not request.stored and not self._budget.reserve(request):
                return Note("max-cost", self._budget.refusal(), "Raise it, or go on with --agent -c.")
            step = self._ask(request, watch)
            reply = step.reply
            reasoning = reply.reasoning_zh if self._session.settings.send_translation else reply.reasoning
            if reply.status == "truncated":  # Any tool call in it may be half written, so none runs.
                self._messages.append(assistant_message(reply.text, reasoning))
                return reply.error
            self._messages.append(assistant_message(reply.text, reasoning, reply.tool_calls))
            if not reply.tool_calls:
                return Note()
            self._act(step, kernel, watch)
            if len(self._steps) >= self._session.settings.max_steps:
                return Note(
                    "max-steps",
                    f"Stopped after {len(self._steps)} steps.",
                    "Go on with --agent -c, or raise max_steps.",
                )
            request = self.next_request()

    def _ask(self, request: Request, watch: Watcher) -> Step:
        step = Step(
            len(self._steps) + 1, request.question.todo or "", request.empty_reply(), todos=self._todos
        )
        self._steps.append(step)

        def relay(event: Event) -> None:
            if isinstance(event, Started):
                step.reply = event.reply
            watch(Stepped(step) if isinstance(event, Finished) else event)

        watch(Stepped(step, begins=True))
        pipeline.send(self._session, request, relay)
        self._budget.settle(request, step.reply)
        self._effort.observe(request.decision.level, step.reply.usage.total_tokens if step.reply.usage else 0)
        return step

    def _act(self, step: Step, kernel: Kernel, watch: Watcher) -> None:
        for call in step.reply.tool_calls:
            answer = carry_out(call, step, kernel, self._session.redact, lambda: watch(Stepped(step)))
            self._messages.append(answer)
        for action in step.actions:
            if action.state in ("done", "failed"):
                todo_list = action.tool == "todo_write"
                self._errors.add(failed=action.state == "failed", todo_list=todo_list, step=step.number)


def _add_up(result: Reply, steps: list[Step]) -> None:
    replies = [step.reply for step in steps]
    if not replies:
        return
    result.steps = steps
    result.text = "" if replies[-1].tool_calls else replies[-1].text
    result.reasoning = "\n\n".join(filter(None, (reply.reasoning for reply in replies)))
    result.reasoning_zh = "\n\n".join(filter(None, (reply.reasoning_zh for reply in replies)))
    result.usage = total_usage(reply.usage for reply in replies)
    result.cost = next(iter(total_costs(reply.cost for reply in replies)), None)
    result.created = replies[0].created
    result.replayed = all(reply.replayed for reply in replies)
    result.scripted = any(reply.scripted for reply in replies)
    result.notes = list(dict.fromkeys(note for reply in replies for note in reply.notes))
    if translations := [reply.translation for reply in replies if reply.translation]:
        result.translation = Translation(
            total_usage(each.usage for each in translations) or Usage(),
            next(iter(total_costs(each.cost for each in translations)), None),
            sum(each.failed_batches for each in translations),
            next((each.stopped for each in translations if each.stopped), ""),
        )
