"""Choosing the effort of a request that passes through, from its messages and its session so far."""

import itertools
import string
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..api.providers import PROVIDERS, Endpoint
from ..api.usage import Price, find_price
from ..effort.decision import Decision, Level
from ..effort.messages import Conversation, read_conversation
from ..effort.router import Router
from ..effort.steps import StepEffort
from ..errors import InputError, Note
from ..text.language import tr
from ..text.plain import one_line
from .bodies import ChatBody

MOST_SESSIONS = 1000
_DEEPSEEK = Endpoint(PROVIDERS["deepseek"], PROVIDERS["deepseek"].base_url)
_REMEMBERED_INSTRUCTIONS = 5  # Enough to find what a run of "continue" stands for.
_REMEMBERED_CHARACTERS = 10_000
_LOGGED_CHARACTERS = 50_000
_KEY_CHARACTERS = string.ascii_letters + string.digits + "+/=._-"
_SESSION_HEADER = "x-deepseek-harness-session-id"
_COMPACTION_HEADER = "x-deepseek-harness-compact"


class RouterFile:
    """A router that follows its file. While the file is missing or broken, the last good one stays."""

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self._path, self._say = path, say
        self._version = self._version_on_disk()
        self._router = Router.load(path)

    def current(self) -> Router:
        if (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._router = Router.load(self._path)
                self._say(tr("Loaded the changed router from {path}.", path=self._path))
            except InputError as error:
                self._say(tr("The previous router stays in use. {error}", error=error))
        return self._router

    def _version_on_disk(self) -> object:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass
class Session:
    """What outlives a request. `conversation` is the gist of the latest one, for after a compaction."""

    number: int
    effort: StepEffort
    conversation: Conversation | None = None


@dataclass(frozen=True)
class Routed:
    """A request's decision, with what the call log needs. It holds no more of the body than that."""

    session: Session
    decision: Decision
    model: str
    price: Price | None
    instruction: str = ""
    todo: str | None = None
    errors: int = 0
    compaction: bool = False

    def observe(self, tokens: int) -> None:
        """The upstream has answered, and the prompt and the reply came to `tokens`."""
        if self.compaction:
            self.session.effort.forget_cache()
        else:
            self.session.effort.observe(self.decision.level, tokens)

    def __str__(self) -> str:
        """The line that is printed. It says nothing of the request's words."""
        parts = [tr("session {number}", number=self.session.number), self.decision.level]
        if self.instruction or self.todo:
            parts.append(tr("score {score:.2f}", score=self.decision.score))
            parts.append(tr("from the todo") if self.todo else tr("from the instruction"))
        if self.errors:
            parts.append(tr("tool errors: {n}", n=self.errors))
        if self.decision.note:
            parts.append(self.decision.note)
        return " · ".join(parts)


class Routing:
    """Rewrites the requests for DeepSeek's models, and remembers the latest sessions."""

    def __init__(
        self,
        router: Callable[[], Router],
        say: Callable[[str], None],
        *,
        steering: str = "both",
        weigh_cache: bool = True,
        currency: str = "USD",
        more_models: Collection[str] = (),
    ) -> None:
        self._router, self._say = router, say
        self._steering, self._weigh_cache, self._currency = steering, weigh_cache, currency
        self._more_models = more_models
        self._sessions: OrderedDict[int, Session] = OrderedDict()
        self._numbers = itertools.count(1)
        self._has_met_another_model = False

    def rewrite(self, body: ChatBody, headers: Mapping[str, str]) -> Routed | None:
        """Give `body` its effort and its steering. None means that it is not ours to change."""
        # The models that have DeepSeek's levels are those on its price list.
        price = find_price(_DEEPSEEK, body.model, self._currency, {})
        if not price and body.model not in self._more_models:
            self._mention_once(body.model)
            return None
        if not body.thinks:
            return None

        name = headers.get(_SESSION_HEADER)
        known = self._sessions.get(hash((body.model, name))) if name else None
        conversation = read_conversation(body.messages, known.conversation if known else None)
        session = self._session(body.model, name, conversation, price)
        compaction = _COMPACTION_HEADER in headers
        # A compaction holds only the older part of its session, so it knows less than the step before it.
        if name and not (compaction and session.conversation):
            session.conversation = _gist(conversation)

        if compaction:
            note = Note("compaction", tr("a compaction keeps the session's level"))
            decision = Decision(session.effort.level or _as_sent(body), 0.0, note=note)
            routed = Routed(session, decision, body.model, price, compaction=True)
        else:
            decision = session.effort.choose(self._decide(conversation, body), conversation.errors)
            instruction = conversation.instructions[-1] if conversation.instructions else ""
            logged = _clip(instruction, _LOGGED_CHARACTERS)
            routed = Routed(
                session, decision, body.model, price, logged, conversation.todo, conversation.errors
            )
        body.set_effort(decision.level)
        if self._steering != "off":
            body.steer(self._steering)
        return routed

    def _decide(self, conversation: Conversation, body: ChatBody) -> Decision:
        instructions, todo, errors, _ = conversation
        if not (instructions or todo):
            note = Note("no-instruction", tr("there is no instruction to read"))
            return Decision(_as_sent(body), 0.0, note=note)
        said = [{"role": "user", "content": text} for text in instructions]
        # A tool loop that starts without thinking cannot turn it on. The router gives off only to a
        # conversation that has no answer yet, so it is shown one.
        return self._router().route([*said, {"role": "assistant"}], todo=todo, errors=errors)

    def _session(
        self, model: str, name: str | None, conversation: Conversation, price: Price | None
    ) -> Session:
        """DSH names its sessions. Another client's is known by its first instruction."""
        key = hash((model, name or tuple(conversation.instructions[:1])))
        session = self._sessions.pop(key, None)
        if not session or not (name or conversation.answered):
            session = Session(next(self._numbers), StepEffort(price, weigh_cache=self._weigh_cache))
        self._sessions[key] = session
        if len(self._sessions) > MOST_SESSIONS:
            self._sessions.popitem(last=False)
        return session

    def _mention_once(self, model: str) -> None:
        if not self._has_met_another_model:
            self._has_met_another_model = True
            self._say(
                tr(
                    "Requests for {model} pass unchanged. If it is a DeepSeek model, name it with --model.",
                    model=one_line(model, 60),
                )
            )


def _as_sent(body: ChatBody) -> Level:
    """The client's own level, or else the API's default."""
    level: Level = body.effort if body.effort in ("low", "max") else "high"
    return level


def _gist(conversation: Conversation) -> Conversation:
    latest = conversation.instructions[-_REMEMBERED_INSTRUCTIONS:]
    return conversation._replace(
        instructions=[_clip(text, _REMEMBERED_CHARACTERS) for text in latest],
        todo=conversation.todo and _clip(conversation.todo, _REMEMBERED_CHARACTERS),
    )


def _clip(text: str, limit: int) -> str:
    """Both ends of a long text. No word is cut, since the call log would not know half a key for a secret."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-limit // 2 :]
    return f"{head.rstrip(_KEY_CHARACTERS)}\n[...]\n{tail.lstrip(_KEY_CHARACTERS)}"
