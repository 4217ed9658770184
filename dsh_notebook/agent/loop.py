"""The agent loop: route, ask, carry out the tool calls, and go round again."""

import time

from ..api.providers import assistant_message
from ..api.usage import Usage
from ..chat.asking import Exchange, Question
from ..chat.budget import Budget
from ..chat.events import Event, Finished, Started, Stepped, Watcher
from ..chat.pipeline import mark_failed
from ..chat.reply import Reply, Step, Translation
from ..chat.request import Request
from ..chat.session import DeepSeekSession
from ..display.status import total_costs, total_usage
from ..errors import DeepSeekError, Interrupted
from .effort import StepEffort
from .tools import INSTRUCTION, TOOLS, Kernel, carry_out


class AgentRun:
    def __init__(self, session: DeepSeekSession, question: Question) -> None:
        self._session = session
        self._exchange = Exchange(session, question, has_tools=True)
        self._effort = StepEffort(session.price(session.endpoint(), session.model))
        self._budget = Budget(session)
        self._steps: list[Step] = []
        self._errors = 0
        """Tool errors since code last ran well."""

    @property
    def _todos(self) -> list[dict[str, str]]:
        return self._steps[-1].todos if self._steps else []

    def next_request(self) -> Request:
        todo = "\n".join(item["content"] for item in self._todos if item["status"] == "in_progress") or None
        decision = self._exchange.decide(todo=todo, errors=self._errors)
        if self._session.effort == "auto":
            decision = self._effort.choose(decision, self._errors)
        return self._exchange.request(
            decision, instruction=INSTRUCTION, tools=TOOLS, todo=todo, errors=self._errors
        )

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
            failure = mark_failed(result, error, request.redact)
        _add_up(result, self._steps)
        result.seconds = time.monotonic() - started
        watch(Finished(result))
        if failure:
            raise failure from None
        if self._steps:
            self._exchange.remember(result)
        return result

    def _work(self, request: Request, kernel: Kernel, watch: Watcher) -> str:
        """Take steps until the model answers. Returns why it stopped short, if it did."""
        while True:
            stored = self._exchange.look_up(request)
            if not stored and not self._budget.reserve(request):
                return f"{self._budget.refusal()} Raise it, or go on with --agent -c."
            step = self._ask(request, stored, watch)
            reply = step.reply
            reasoning = reply.reasoning_zh if self._session.send_translation else reply.reasoning
            if reply.status == "truncated":  # Any tool call in it may be half written, so none runs.
                self._exchange.messages.append(assistant_message(reply.text, reasoning))
                return reply.error
            self._exchange.messages.append(assistant_message(reply.text, reasoning, reply.tool_calls))
            if not reply.tool_calls:
                return ""
            self._act(step, kernel, watch)
            if len(self._steps) >= self._session.max_steps:
                return f"Stopped after {len(self._steps)} steps. Go on with --agent -c, or raise max_steps."
            request = self.next_request()

    def _ask(self, request: Request, stored: dict[str, object] | None, watch: Watcher) -> Step:
        step = Step(len(self._steps) + 1, request.todo or "", request.empty_reply(), todos=self._todos)
        self._steps.append(step)

        def relay(event: Event) -> None:
            if isinstance(event, Started):
                step.reply = event.reply
            watch(Stepped(step) if isinstance(event, Finished) else event)

        watch(Stepped(step, begins=True))
        self._exchange.send(request, stored, relay)
        self._budget.settle(request, step.reply)
        self._effort.observe(step.reply)
        return step

    def _act(self, step: Step, kernel: Kernel, watch: Watcher) -> None:
        for call in step.reply.tool_calls:
            answer = carry_out(call, step, kernel, self._exchange.redact, lambda: watch(Stepped(step)))
            self._exchange.messages.append(answer)
        if failed := sum(action.state == "failed" for action in step.actions):
            self._errors += failed
        elif step.state == "done" and (step.code or not self._code_is_failing()):
            self._errors = 0

    def _code_is_failing(self) -> bool:
        """Rewriting the todo list mends a bad todo list, but not code that failed."""
        return next((step.state == "failed" for step in reversed(self._steps) if step.code), False)


def _add_up(result: Reply, steps: list[Step]) -> None:
    replies = [step.reply for step in steps]
    if not replies:
        return
    result.steps = steps
    result.text = "" if replies[-1].tool_calls else replies[-1].text
    result.reasoning = "\n\n".join(filter(None, (reply.reasoning for reply in replies)))
    result.reasoning_zh = "\n\n".join(filter(None, (reply.reasoning_zh for reply in replies)))
    result.usage = total_usage(replies)
    result.cost = next(iter(total_costs(reply.cost for reply in replies)), None)
    result.created = replies[0].created
    result.replayed = all(reply.replayed for reply in replies)
    result.scripted = any(reply.scripted for reply in replies)
    result.notes = list(dict.fromkeys(note for reply in replies for note in reply.notes))
    if translations := [reply.translation for reply in replies if reply.translation]:
        result.translation = Translation(
            total_usage(translations) or Usage(),
            next(iter(total_costs(each.cost for each in translations)), None),
            sum(each.failed_batches for each in translations),
            next((each.stopped for each in translations if each.stopped), ""),
        )
