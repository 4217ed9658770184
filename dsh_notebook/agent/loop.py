"""The agent loop: route, ask, carry out the tool calls, and go round again."""

import re
import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

from ..api.providers import TEXT_ONLY_MODELS, Message, assistant_message
from ..api.usage import Usage, total_cost, total_usage
from ..chat import conversations, pipeline
from ..chat.budget import Budget
from ..chat.conversations import Follow
from ..chat.events import Event, Finished, Started, Stepped, Watcher
from ..chat.reply import Ending, Reply, Step, Translation
from ..chat.request import Question, Request
from ..chat.session import Session
from ..effort.messages import read_conversation
from ..effort.steps import StepEffort
from ..errors import NO_NOTE, DeepSeekError, Interrupted, Note
from ..text.language import tr, tr_plural
from .stopped import StoppedRun, carried_on, say_how_to_carry_on, working_folder
from .tools import INSTRUCTION, LEAKED_CALL, MOST_FIGURES_SENT, TOOLS, Kernel, Tools, in_progress

# DeepSeek's own markup for a call, which its server now and then fails to parse. In backticks it is quoted.
_CALL_MARKUP = re.compile(r"(?<!`)<[｜|]+ ?DSML ?[｜|]+ ?(?:\w*calls|invoke)\b")


class AgentRun:
    def __init__(
        self,
        session: Session,
        question: Question,
        follow: Follow,
        kernel: Kernel,
        stopped: StoppedRun | None = None,
        dry_run: bool = False,
    ) -> None:
        self._session = session
        self._budget = Budget(session)
        self._steps: list[Step] = []
        self.stopped: StoppedRun | None = None
        """Once it has ended, what would carry it on, unless it finished."""
        self._chat = stopped.chat if stopped else session.settings.chat
        self._folder = stopped.folder if stopped else working_folder()
        if stopped:
            stopped.lend_key(session)
            self._before, self._question = (
                stopped.before,
                carried_on(stopped, question, session.settings.model),
            )
            self._last_step, self._effort = stopped.last_step, deepcopy(stopped.effort)
        else:
            instruction = f"{INSTRUCTION} {kernel.description}".strip()
            question = replace(question, instruction=instruction, tools=TOOLS, origin="agent")
            self._before, self._question = conversations.join(session, question, follow, dry_run)
            self._last_step = None
            self._effort = StepEffort(
                session.price, weigh_cache=session.settings.weigh_cache, plans_first=True
            )
        self._messages = list(self._question.later)
        self._settled = 0
        """How many of the messages come before any tool error that still counts."""
        self._tools = Tools(kernel, session.redact, self._room_for_figures())

    def _room_for_figures(self) -> int:
        """Other servers may refuse a request with an image in a tool's result, which would end the run."""
        session = self._session
        if session.endpoint.provider.name != "deepseek" or session.settings.model in TEXT_ONLY_MODELS:
            return 0
        results = [each for each in (*self._question.earlier, *self._messages) if each["role"] == "tool"]
        sent = sum(len(each["content"]) - 1 for each in results if isinstance(each["content"], list))
        return max(0, MOST_FIGURES_SENT - sent)

    def next_request(self, before: Request | None = None) -> Request:
        errors = read_conversation(self._messages[self._settled :]).errors
        if not errors:
            self._settled = len(self._messages)
        todo = "\n".join(in_progress(self._last_step.todos)) if self._last_step else ""
        question = replace(self._question, later=[*self._messages], todo=todo or None, errors=errors)
        if before:
            question = replace(question, estimated=(len(before.question.later), before.prompt_tokens))
        decision = pipeline.route(self._session, question)
        if self._session.settings.effort == "auto":
            decision = self._effort.choose(decision, errors)
        return pipeline.build_request(self._session, question, decision)

    def run(self, watch: Watcher) -> Reply:
        """The reply of the whole run, with its steps. Whatever is raised carries the same."""
        started = time.monotonic()
        request = self.next_request()
        result = request.empty_reply()
        failure: DeepSeekError | Interrupted | None = None
        try:
            result.error = self._work(request, watch)
            result.ending = Ending.TRUNCATED if result.error else Ending.COMPLETE
        except (KeyboardInterrupt, DeepSeekError) as error:
            failure = pipeline.mark_failed(result, error, request.redact)
        _add_up(result, self._steps)
        if self._tools.has_redacted:
            result.notes.append(Note("redacted", tr("secrets redacted from the code's output")))
        # If the first request fails, nothing has happened yet and the error's own advice holds.
        if result.error and (self._messages or result.status != "failed"):
            say_how_to_carry_on(result, failure)
        result.seconds = time.monotonic() - started
        self._keep(result)
        watch(Finished(result))
        if failure:
            raise failure from None
        return result

    def _keep(self, result: Reply) -> None:
        session, question = self._session, replace(self._question, later=self._messages)
        conversations.finish(session, self._before, question.messages, result, self._chat)
        if result.status != "complete":
            self.stopped = StoppedRun(
                self._before,
                self._chat,
                question,
                result,
                self._last_step,
                self._effort,
                session,
                self._folder,
            )

    def _work(self, request: Request, watch: Watcher) -> Note:
        """Take steps until the model answers. Returns why it stopped short, if it did."""
        while True:
            if not (allowed := self._budget.reserve(pipeline.next_sample(self._session, request))):
                return Note("max-cost", self._budget.refusal())
            step = self._ask(allowed, watch)
            reply = step.reply
            reasoning = reply.reasoning_zh if self._session.settings.send_translation else reply.reasoning
            if reply.error:  # It was cut. Any tool call may be half written, so none runs.
                self._messages.append(assistant_message(reply.text, reasoning))
                return reply.error
            text, calls = _text_and_calls(step)
            self._messages.append(assistant_message(text, reasoning, calls))
            if not calls:
                return NO_NOTE
            self._tools.carry_out(calls, step, partial(watch, Stepped(step)), self._messages)
            if (taken := len(self._steps)) >= self._session.settings.max_steps:
                cause = tr_plural(
                    "Stopped at max_steps, after {n:,} step.",
                    "Stopped at max_steps, after {n:,} steps.",
                    taken,
                )
                return Note("max-steps", cause)
            request = self.next_request(request)

    def _ask(self, request: Request, watch: Watcher) -> Step:
        step = Step(1, request.question.todo or "", request.empty_reply())
        if before := self._last_step:
            step.number, step.todos, step.skipped = before.number + 1, before.todos, before.skipped
        self._steps.append(step)
        self._last_step = step

        def relay(event: Event) -> None:
            if isinstance(event, Started):
                step.reply = event.reply
            watch(Stepped(step) if isinstance(event, Finished) else event)

        watch(Stepped(step, begins=True))
        pipeline.send(self._session, request, relay)
        self._budget.settle(request, step.reply)
        self._effort.observe(request.decision.level, step.reply.usage.total_tokens if step.reply.usage else 0)
        return step


def _text_and_calls(step: Step) -> tuple[str, Sequence[Message]]:
    """A call that leaked into the answer becomes one that fails, so it counts as any tool error does."""
    reply = step.reply
    if reply.tool_calls or not (markup := _CALL_MARKUP.search(reply.text)):
        return reply.text, reply.tool_calls
    function = {"name": LEAKED_CALL, "arguments": "{}"}
    call = {"id": f"{LEAKED_CALL}_{step.number}", "type": "function", "function": function}
    return reply.text[: markup.start()].rstrip(), [call]


def _add_up(result: Reply, steps: list[Step]) -> None:
    replies = [step.reply for step in steps]
    if not replies:
        return
    result.steps = steps
    result.text = "" if replies[-1].tool_calls or steps[-1].actions else replies[-1].text
    result.reasoning = "\n\n".join(filter(None, (reply.reasoning for reply in replies)))
    result.reasoning_zh = "\n\n".join(filter(None, (reply.reasoning_zh for reply in replies)))
    result.usage = total_usage(reply.usage for reply in replies)
    result.cost = total_cost(reply.cost for reply in replies)
    result.key, result.created = replies[-1].key, replies[-1].created
    result.replayed = all(reply.replayed for reply in replies)
    result.scripted = any(reply.scripted for reply in replies)
    result.notes = list(dict.fromkeys(note for reply in replies for note in reply.notes))
    if translations := [reply.translation for reply in replies if reply.translation]:
        result.translation = Translation(
            total_usage(each.usage for each in translations) or Usage(),
            total_cost(each.cost for each in translations),
            sum(each.failed_batches for each in translations),
            next((each.stopped for each in translations if each.stopped), NO_NOTE),
        )
