"""Choosing the effort of a request that passes through, from its messages and its session so far."""

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..api.providers import PROVIDERS, Endpoint
from ..api.usage import Price, find_price
from ..effort.decision import LEVELS, Decision, Level
from ..effort.messages import Said, read_conversation
from ..effort.router import Router
from ..effort.steps import StepEffort
from ..errors import InputError, Note
from ..text.language import tr
from ..text.plain import one_line
from .bodies import Body
from .output import say, say_once

MOST_SESSIONS = 1000
ROOM_TO_THINK = 16_000
"""Reasoning counts toward max_tokens. Under a lower limit, more effort may use it up before the answer."""
_DEEPSEEK = Endpoint(PROVIDERS["deepseek"], PROVIDERS["deepseek"].base_url)
_SESSION_HEADER = "x-deepseek-harness-session-id"
_COMPACTION_HEADER = "x-deepseek-harness-compact"


class RouterFile:
    """A router that follows its file. While the file is missing or broken, the last good one stays."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version = self._version_on_disk()
        self._router = Router.load(path)

    def current(self) -> Router:
        if (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._router = Router.load(self._path)
                say(tr("Loaded the changed router from {path}.", path=self._path))
            except InputError as error:
                say(tr("The previous router stays in use. {error}", error=error))
        return self._router

    def _version_on_disk(self) -> object:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass
class Dialogue:
    """What outlives a request. `conversation` is the latest one, for after a compaction."""

    number: int
    effort: StepEffort
    conversation: Said | None = None


@dataclass(frozen=True)
class Routed:
    """A request's decision, with what the call log needs. `observed` is its own level, if that stays."""

    session: Dialogue
    decision: Decision
    observed: Level | None
    model: str
    price: Price | None
    conversation: Said
    has_tools: bool
    compaction: bool

    @property
    def score(self) -> float | None:
        return self.decision.score if self.conversation.instructions or self.conversation.todo else None

    def answered(self, tokens: int) -> None:
        """The upstream has answered, and the prompt and the reply came to `tokens`."""
        if self.compaction:
            self.session.effort.forget_cache()
        else:
            self.session.effort.observe(self.decision.level, tokens)

    def __str__(self) -> str:
        """The line that is printed. It says nothing of the request's words."""
        parts = [tr("session {number}", number=self.session.number), self.decision.level]
        if self.score is not None:
            parts.append(tr("score {score:.2f}", score=self.score))
            parts.append(tr("from the todo") if self.conversation.todo else tr("from the instruction"))
        if self.conversation.errors:
            parts.append(tr("tool errors: {n}", n=self.conversation.errors))
        if self.decision.note:
            parts.append(self.decision.note)
        if self.observed:
            parts.append(tr("sent unchanged at {level}", level=self.observed))
        return " · ".join(parts)


@dataclass
class Routing:
    """Decides for the requests to DeepSeek's models, and remembers the latest sessions."""

    router: Callable[[], Router]
    observe: bool = False
    weigh_cache: bool = True
    currency: str = "USD"
    more_models: Collection[str] = ()

    def __post_init__(self) -> None:
        self._sessions: dict[int, Dialogue] = {}  # The latest comes last.
        self._numbers = itertools.count(1)

    def route(self, body: Body, headers: Mapping[str, str]) -> Routed | None:
        """None means that the request is not ours to change."""
        # The models that have DeepSeek's levels are those on its price list.
        price = find_price(_DEEPSEEK, body.model, self.currency, {})
        if not price and body.model not in self.more_models:
            notice = tr(
                "Requests for {model} pass unchanged. If it is a DeepSeek model, name it with --model.",
                model=one_line(body.model, 60),
            )
            say_once(notice)
            return None
        if body.level == "off":
            return None

        name = headers.get(_SESSION_HEADER)
        known = self._sessions.get(hash((body.model, name))) if name else None
        conversation = read_conversation(body.messages, known.conversation if known else None)
        session = self._session(body.model, name, conversation, price)
        compaction = _COMPACTION_HEADER in headers
        # A compaction holds only the older part of its session, so it knows less than the step before it.
        if name and not (compaction and session.conversation):
            session.conversation = conversation

        if compaction:
            note = Note("compaction", tr("a compaction keeps the session's level"))
            decision, conversation = (
                Decision(session.effort.level or body.level, 0, note=note),
                Said(),
            )
        else:
            decision = session.effort.choose(self._decide(conversation, body), conversation.errors)
        if body.max_tokens < ROOM_TO_THINK and LEVELS.index(decision.level) > LEVELS.index(body.level):
            cause = tr("max_tokens leaves no room to think at {level}", level=decision.level)
            decision = replace(decision, level=body.level, note=Note("no-room", cause))
            session.effort.level = body.level
        observed, has_tools = body.level if self.observe else None, bool(body.fields.get("tools"))
        return Routed(session, decision, observed, body.model, price, conversation, has_tools, compaction)

    def _decide(self, said: Said, body: Body) -> Decision:
        if not (said.instructions or said.todo):
            return Decision(body.level, 0, note=Note("no-instruction", tr("there is no instruction to read")))
        # A tool loop that starts without thinking cannot turn it on. The router gives off only to a
        # conversation that has no answer yet, so it is shown one.
        messages = [*({"role": "user", "content": text} for text in said.instructions), {"role": "assistant"}]
        return self.router().route(messages, system=said.system, todo=said.todo, errors=said.errors)

    def _session(self, model: str, name: str | None, said: Said, price: Price | None) -> Dialogue:
        """DSH names its sessions. Another client's is known by its first instruction."""
        key = hash((model, name or said.instructions[:1]))
        session = self._sessions.pop(key, None)
        if not session or not (name or said.answered):
            session = Dialogue(next(self._numbers), StepEffort(price, weigh_cache=self.weigh_cache))
        self._sessions[key] = session
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        return session
