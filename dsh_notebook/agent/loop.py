"""The agent loop: route, ask, carry out the tool calls, and go round again."""

import re
import time
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial

from ..api.providers import Message, assistant_message
from ..api.usage import Usage, total_cost, total_usage
from ..chat import conversations, pipeline
from ..chat.budget import Budget
from ..chat.conversations import Follow
from ..chat.events import Event, Finished, Started, Stepped, Watcher
from ..chat.reply import Ending, Reply, Step, Translation
from ..chat.request import Question, Request
from ..chat.session import Session
from ..chat.turns import without_figures
from ..effort.messages import read_conversation
from ..effort.steps import StepEffort
from ..errors import NO_NOTE, AccountError, APIError, DeepSeekError, InputError, Interrupted, Note
from ..text.language import listed, tr, tr_plural
from ..text.plain import one_line
from .stopped import CARRY_ON, Course, Leg, settings_of
from .tools import INSTRUCTION, LEAKED_CALL, MOST_FIGURES_SENT, TOOLS, Kernel, Tools, in_progress

# DeepSeek's own markup for a call, which its server now and then fails to parse. In backticks it is quoted.
_CALL_MARKUP = re.compile(r"(?<!`)<[｜|]+ ?DSML ?[｜|]+ ?(?:\w*calls|invoke)\b")


class AgentRun:
    """Given a `course`, it opens as that did, and says the same things at the same stops."""

    def __init__(
        self,
        session: Session,
        question: Question,
        follow: Follow,
        kernel: Kernel,
        course: Course | None = None,
        dry_run: bool = False,
    ) -> None:
        self.is_replay, labels = course is not None, [each.label for each in question.attachments]
        course = course or Course(bool(follow), [Leg(0, question.prompt, labels, settings_of(session))], {})
        if gone := [label for leg in course.legs for label in leg.attached if label not in labels]:
            cause = tr(
                "This run had attachments, which the store does not keep: {names}.", names=listed(gone)
            )
            raise InputError("not-attached", cause, tr("Put their flags back in this cell."))
        self._session, self._attachments, self._follows = session, question.attachments, course.follows
        self._passed, self._ahead = list(course.legs[:1]), list(course.legs[1:])
        opening = replace(
            question,
            prompt=course.legs[0].prompt,
            attachments=self._asked(course.legs[0]).attachments,
            instruction=f"{INSTRUCTION} {kernel.description}".strip(),
            tools=TOOLS,
            origin="agent",
        )
        self.before, self._question = conversations.join(session, opening, course.follows and follow, dry_run)
        self._chat = session.settings.chat
        price = self._session_then().price
        self._effort = StepEffort(price, weigh_cache=session.settings.weigh_cache, plans_first=True)
        self._messages: list[Message] = []
        self._steps: list[Step] = []
        """Those whose reply is among the messages, and then perhaps one whose request failed."""
        self._replies = self._first_shown = self._settled = 0
        """`_settled` messages come before any tool error that still counts."""
        self._tools = Tools(kernel, session.redact, course.cuts)
        self.is_finished = False

    def carried_on(self, session: Session, asked: Question, kernel: Kernel, shows_all: bool) -> "AgentRun":
        """A copy that goes on from where this stopped. What it has already been told is not said again."""
        run, legs = copy(self), self.course.legs
        # If the run's code has changed folder, a new session no longer finds its `.env`.
        session.key = session.key or self._session.key
        prompt = "" if asked.prompt in (CARRY_ON, *(leg.prompt for leg in legs)) else asked.prompt
        new = [each for each in asked.attachments if not any(each.label in leg.attached for leg in legs)]
        run._session, run._attachments, run._passed = session, [*self._attachments, *new], [*self._passed]
        run._ahead = [
            Leg(self._replies, prompt, [each.label for each in new], settings_of(session)),
            *self._ahead,
        ]
        name = one_line(session.redact(self._question.prompt), 30)
        note = Note("carries-on", tr("carries on “{prompt}”", prompt=name))
        run._question = replace(self._question, fresh=asked.fresh, notes=[note])
        run._messages, run._steps = [*self._messages], self._steps[: self._replies]
        run._first_shown = 0 if shows_all else self._replies
        run._tools = Tools(kernel, session.redact, self._tools.cuts)
        run._pass_stops()
        return run

    @property
    def course(self) -> Course:
        return Course(self._follows, [*self._passed, *self._ahead], self._tools.cuts)

    def _asked(self, leg: Leg) -> Question:
        return Question(leg.prompt or CARRY_ON, [a for a in self._attachments if a.label in leg.attached])

    def _pass_stops(self) -> None:
        while self._ahead and self._ahead[0].after <= self._replies:
            self._passed.append(leg := self._ahead.pop(0)._replace(after=self._replies))
            was_cut = self._messages and self._messages[-1]["role"] == "assistant"
            if leg.prompt or leg.attached or was_cut:
                self._messages += self._asked(leg).messages

    def _room_for_figures(self, request: Request) -> int:
        """Other servers may refuse a request with an image in a tool's result, which would end the run."""
        if not request.endpoint.sees_pictures(request.settings.model):
            return 0
        results = [each for each in (*self._question.earlier, *self._messages) if each["role"] == "tool"]
        sent = sum(len(each["content"]) - 1 for each in results if isinstance(each["content"], list))
        return max(0, MOST_FIGURES_SENT - sent)

    def _session_then(self) -> Session:
        """With the settings that this part of the run had when it first took place."""
        settings = self._passed[-1].settings
        return self._session if settings == settings_of(self._session) else self._session.renewed(settings)

    def next_request(self) -> Request:
        """Earlier settings serve only to replay a step. What is paid for has the cell's own."""
        if (then := self._session_then()) is not self._session:
            request = self._request(then)
            if pipeline.look_up(self._session, [request])[0].stored:
                return request
        return self._request(self._session)

    def _request(self, session: Session) -> Request:
        errors = read_conversation(self._messages[self._settled :]).errors
        if not errors:
            self._settled = len(self._messages)
        todo = in_progress(self._steps[-1].todos) if self._steps else ""
        earlier = without_figures(self._question.earlier, session.settings.model)
        later = without_figures(self._messages, session.settings.model)
        question = replace(self._question, earlier=earlier, later=later, todo=todo or None, errors=errors)
        decision = pipeline.route(session, question)
        # A request that gets no reply must leave no trace, or a replay would choose other levels.
        self._next_effort = deepcopy(self._effort)
        if session.settings.effort == "auto":
            decision = self._next_effort.choose(decision, errors)
        return pipeline.build_request(session, question, decision)

    def run(self, watch: Watcher) -> Reply:
        """The reply of the whole run, with its steps. Whatever is raised carries the same."""
        started = time.monotonic()
        self._pass_stops()
        request = self.next_request()
        result = request.empty_reply()
        failure: DeepSeekError | Interrupted | None = None
        try:
            for step in self._steps[self._first_shown :]:
                watch(Stepped(step, begins=True))
                watch(Stepped(step))
            result.error = self._work(request, watch)
            result.ending = Ending.TRUNCATED if result.error else Ending.COMPLETE
        except (KeyboardInterrupt, DeepSeekError) as error:
            failure = pipeline.mark_failed(result, error, request.redact)
        _add_up(result, self._steps[self._first_shown :])
        if self._tools.has_redacted:
            result.notes.append(Note("redacted", tr("secrets redacted from the code's output")))
        # If the first request fails, nothing has happened yet and the error's own advice holds.
        if result.error and (self._messages or result.status != "failed"):
            _say_how_to_carry_on(result, failure)
        result.seconds, self.is_finished = time.monotonic() - started, not result.error
        messages = [*self._question.messages, *self._messages]
        conversations.finish(self._session, self.before, messages, result, self._chat)
        watch(Finished(result))
        if failure:
            raise failure from None
        return result

    def _work(self, request: Request, watch: Watcher) -> Note:
        """Take steps until the model answers. Returns why it stopped short, if it did."""
        settings, budget = self._session.settings, Budget(self._session)
        while allowed := budget.reserve(pipeline.next_sample(self._session, request)):
            step = self._ask(allowed, watch)
            budget.settle(allowed, reply := step.reply)
            if reply.ending is Ending.OVER_BUDGET:  # It is not stored, so nothing may build on it.
                return reply.error
            # In a reply that was cut, any tool call may be half written, so none runs.
            text, calls = (reply.text, ()) if reply.error else _text_and_calls(step)
            reasoning = reply.reasoning_zh if settings.send_translation else reply.reasoning
            self._messages.append(assistant_message(text, reasoning, calls))
            self._replies, self._effort = self._replies + 1, self._next_effort
            self._effort.observe(reply.decision.level, reply.usage.total_tokens if reply.usage else 0)
            self._tools.figures_left = self._room_for_figures(request)
            self._tools.carry_out(calls, step, partial(watch, Stepped(step)), self._messages)
            if not (calls or (reply.error and self._ahead and self._ahead[0].after == self._replies)):
                # If a replay went another way and ended sooner, what the user said is still to be said.
                self._ahead = [leg._replace(after=0) for leg in self._ahead if leg.prompt]
                if not self._ahead:
                    return reply.error
            if not self._ahead and (taken := self._replies - self._passed[-1].after) >= settings.max_steps:
                cause = tr_plural(
                    "Stopped at max_steps, after {n:,} step.",
                    "Stopped at max_steps, after {n:,} steps.",
                    taken,
                )
                return Note("max-steps", cause)
            self._pass_stops()
            request = self.next_request()
        return Note("max-cost", budget.refusal())

    def _ask(self, request: Request, watch: Watcher) -> Step:
        step = Step(self._replies + 1, request.question.todo or "", request.empty_reply())
        if self._steps:
            step.todos, step.skipped = self._steps[-1].todos, self._steps[-1].skipped
        self._steps.append(step)

        def relay(event: Event) -> None:
            if isinstance(event, Started):
                step.reply = event.reply
            watch(Stepped(step) if isinstance(event, Finished) else event)

        watch(Stepped(step, begins=True))
        pipeline.send(self._session, request, relay)
        return step


def _say_how_to_carry_on(result: Reply, failure: DeepSeekError | Interrupted | None) -> None:
    how = tr("Run `%deepseek --agent -c` to carry on; the finished steps will not run again.")
    error = result.error
    # A server's errors advise running the cell again, which here would repeat the code.
    passing = isinstance(failure, APIError) and (failure.retry or not failure.status)
    if not passing or isinstance(failure, AccountError):
        how = Note("", error.next_step, how)
    result.error = Note(error.kind, error.cause, how)
    if isinstance(failure, Interrupted):
        failure.args = (how,)
    elif failure:
        failure.next_step = how
        failure.reword(failure.cause)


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
    result.steps, result.decision = steps, replies[0].decision
    result.text = "" if replies[-1].tool_calls or steps[-1].actions else replies[-1].text
    result.reasoning = "\n\n".join(filter(None, (reply.reasoning for reply in replies)))
    result.reasoning_zh = "\n\n".join(filter(None, (reply.reasoning_zh for reply in replies)))
    result.usage = total_usage(reply.usage for reply in replies)
    result.cost = total_cost(reply.cost for reply in replies)
    result.key, result.created, result.model = replies[-1].key, replies[-1].created, replies[-1].model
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
