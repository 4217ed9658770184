"""The turns of one endpoint, and which of them a new turn gets to see."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from weakref import WeakValueDictionary

from ..api.providers import TEXT_ONLY_MODELS, Message
from ..attach.attachments import attachment_notes
from ..config.keys import known_keys
from ..config.settings import Settings
from ..effort.signals import is_follow_up
from ..errors import InputError, Note
from ..text.language import tr, tr_plural
from ..text.plain import one_line
from ..text.redact import Redactor
from .executions import Cells, Execution, running_cells
from .reply import Reply
from .request import LONGEST_PROMPT, Question

_IMAGE_CHARACTERS = 3400  # An image is at most 1,024 tokens, however long its base64.
_NAME_LENGTH = 30


@dataclass(eq=False)
class Turn:
    """A cell's nth call. The object outlives re-runs, so the turns that follow it keep following it."""

    execution: Execution
    number: int
    chat: str = ""
    follows: "Turn | None" = None
    prompt: str = ""
    time: int = -1
    """When it was asked, and then when it was answered."""
    skipped: bool = False
    """It had nothing to ask, as a `--fix` has once the error is mended."""
    reply: Reply | None = None
    messages: list[Message] = field(default_factory=list)
    size: int = 0
    reasoning_size: int = 0
    """Apart, because the model rereads, and bills, past reasoning only when it has tools."""
    memory: int = 0
    """Like the two sizes together, but with images at their whole length."""


class Conversations:
    def __init__(self) -> None:
        # A turn lives only while something can come back to it: `_kept`, or a turn that follows it.
        self._turns: WeakValueDictionary[tuple[object, int], Turn] = WeakValueDictionary()
        self._kept: dict[object, Turn] = {}
        self._ranks: dict[tuple[object, str], int] = {}
        self._clock = itertools.count()
        self._cells = Cells()

    def join(self, question: Question, settings: Settings, dry_run: bool = False) -> tuple[Turn, Question]:
        """The question's place in its conversation, and the question with the turns that come before it."""
        chat = settings.chat
        turn = self._next_turn(question.prompt)
        turn.chat = chat
        follow = question.follow and not chat
        turn.follows = self._turn_to_follow(turn) if follow else None
        if turn.follows and self._gave_no_reply(turn.follows):
            raise self._refusal(turn, turn.follows, dry_run)
        earlier = self._before(turn)
        if question.follow and not earlier:
            raise InputError(
                "not-found",
                tr("There is no earlier reply from this server to follow. A restart forgets them."),
                tr("Run the cell above again, which is free if it is unchanged, and then this one."),
            )
        fitting = within_budget(earlier, settings.chat_budget, with_reasoning=bool(question.tools))
        sent = [each for each in fitting if each.messages]
        if not dry_run:
            self._keep(turn, "asked")
            _release(earlier[: len(earlier) - len(fitting)], turn.execution)
        history = _history_notes(question, chat, earlier, len(sent))
        notes = [*attachment_notes(question.attachments), *history, *question.notes]
        messages = without_figures([message for each in sent for message in each.messages], settings.model)
        previous = earlier[-1].reply.decision if earlier and earlier[-1].reply else None
        return turn, replace(question, earlier=messages, previous=previous, notes=notes)

    def finish(self, turn: Turn, messages: list[Message], reply: Reply) -> None:
        turn.messages, turn.reply = messages, reply
        turn.size = sum(map(_size, messages))
        turn.reasoning_size = sum(len(message.get("reasoning_content", "")) for message in messages)
        turn.memory = turn.size + turn.reasoning_size + sum(map(_image_size, messages))
        self._keep(turn, "answered")
        if turn.execution.cell_id:
            self._ranks.setdefault(_place(turn), turn.time)

    def take_over(self, stopped: Turn) -> Turn:
        """The running cell's next turn, in the place of an agent's run that it has carried on."""
        chat, follows = stopped.chat, stopped.follows
        if self._turns.get(_key(stopped)) is stopped:
            self._drop(stopped)
        turn = self._next_turn(stopped.prompt)
        turn.chat, turn.follows = chat, follows
        self._keep(turn, "asked")
        return turn

    def skip(self, prompt: str) -> None:
        """The running cell has nothing to ask, and so neither has a cell that follows it."""
        turn = self._next_turn(prompt)
        turn.skipped = True
        self._keep(turn, "asked")

    def fail(self, prompt: str) -> None:
        """The running cell has failed, perhaps before its question got here, as it does with a bad flag."""
        cells = running_cells()
        if cells and cells.current.cell_id:
            last = self._kept.get((cells.current.cell_id, "asked"))
            if not (last and last.execution is cells.current and not last.reply):
                self._keep(self._next_turn(prompt), "asked")

    def named(self, chat: str) -> list[Turn]:
        return sorted((turn for turn in self._standing() if turn.chat == chat), key=self._position)

    def latest(self) -> list[Turn]:
        """The conversation that `-c` would carry on."""
        last = max(self._standing(), key=lambda turn: turn.time, default=None)
        return [*self._before(last), last] if last else []

    def names(self) -> list[str]:
        return sorted({turn.chat for turn in self._standing() if turn.chat})

    def forget(self, chat: str) -> int:
        """Forget a named conversation, or for "" all the turns outside one. Returns how many."""
        forgotten = len(self.named(chat))
        for turn in self._all():
            if turn.chat == chat:
                self._drop(turn)
        self._kept = {role: turn for role, turn in self._kept.items() if turn.chat != chat}
        self._ranks = {place: rank for place, rank in self._ranks.items() if place[1] != chat}
        return forgotten

    def _next_turn(self, prompt: str) -> Turn:
        """The running cell's next turn, emptied if it has run before."""
        self._cells = running_cells() or self._cells
        execution = self._cells.current
        turn = Turn(execution, next(execution.turn_numbers))
        turn = self._turns.get(_key(turn), turn)
        turn.execution, turn.prompt, turn.skipped = execution, prompt, False
        turn.reply, turn.messages = None, []
        return turn

    def _keep(self, turn: Turn, role: str) -> None:
        """`-c` can reach a cell's last question or answer. A re-run needs to know what its first followed."""
        turn.time = next(self._clock)
        self._turns[_key(turn)] = self._kept[turn.execution.cell_id, role] = turn
        if (turn.chat and turn.reply) or (turn.execution.cell_id and turn.number == 0):
            self._kept[_key(turn)] = turn

    def _drop(self, turn: Turn) -> None:
        turn.reply, turn.messages = None, []
        self._turns.pop(_key(turn), None)

    def _all(self) -> list[Turn]:
        return [turn for reference in self._turns.valuerefs() if (turn := reference())]  # Safe among threads.

    def _stands(self, turn: Turn) -> bool:
        return turn.reply is not None and self._cells.stands(turn.execution)

    def _gave_no_reply(self, turn: Turn) -> bool:
        return not turn.reply and self._turns.get(_key(turn)) is turn and self._cells.stands(turn.execution)

    def _standing(self) -> Iterator[Turn]:
        return filter(self._stands, self._all())

    def _position(self, turn: Turn) -> tuple[float, int]:
        """A cell keeps the place of its first reply. A cell that has had none comes last."""
        if _place(turn) in self._ranks:
            return self._ranks[_place(turn)], turn.number
        return (turn.time, turn.number) if turn.reply else (inf, 0)

    def _turn_to_follow(self, turn: Turn) -> Turn | None:
        """The turn that it followed before, or else the last one, even if that gave no reply."""
        if followed := turn.follows:
            if not self._gave_no_reply(followed):
                if self._before(turn):
                    return followed
            elif _place(turn) in self._ranks:  # Until its own first reply, a cell is free to choose again.
                return followed
        position = self._position(turn)
        for other in sorted(self._all(), key=lambda other: other.time, reverse=True):
            if other is turn or self._position(other) > position:
                continue
            if self._stands(other) or self._is_in_the_way(other, turn):
                return other
        return None

    def _is_in_the_way(self, other: Turn, turn: Turn) -> bool:
        """Whether `turn` must wait for `other`, which has no reply, rather than follow something older."""
        if not self._gave_no_reply(other) or turn in _followed(other):
            return False
        handled = other.execution is turn.execution  # The code that asks has seen the error and gone on.
        asked_again = not other.execution.cell_id and other.prompt == turn.prompt
        return other.skipped or not (handled or asked_again)

    def _refusal(self, turn: Turn, followed: Turn, dry_run: bool) -> InputError:
        turn.skipped = followed.skipped
        if not dry_run and (turn.execution.cell_id or turn.skipped):
            self._keep(turn, "asked")
        if followed.skipped:
            return InputError("nothing-to-follow", tr("The cell that this one follows had nothing to ask."))
        name = one_line(Redactor(known_keys([]))(followed.prompt), _NAME_LENGTH)
        cause = tr("This follows “{prompt}”, which gave no reply when it last ran.", prompt=name)
        if followed.execution.cell_id:
            return InputError("no-reply", cause, tr("Run that cell again, and then this one."))
        if not dry_run:  # With no cell to run again or delete, it would stay in the way for good.
            for other in filter(self._gave_no_reply, self._all()):
                self._drop(other)
        return InputError(
            "no-reply", cause, tr("Ask that again, or repeat this to follow the reply before it.")
        )

    def _before(self, turn: Turn) -> list[Turn]:
        followed = list(_followed(turn))
        first = followed[-1] if followed else turn
        named = self.named(first.chat) if first.chat else []
        position = self._position(first)
        opening = [other for other in named if self._position(other) < position]
        return opening + [link for link in reversed(followed) if self._stands(link)]


def _followed(turn: Turn) -> dict[Turn, None]:
    """The turn that it follows, the one that that follows, and so on, as an ordered set."""
    followed: dict[Turn, None] = {}
    link = turn.follows
    while link and link is not turn and link not in followed:
        followed[link] = None
        link = link.follows
    return followed


def _history_notes(question: Question, chat: str, earlier: list[Turn], sent: int) -> list[Note]:
    notes = [Note("chat", tr("chat {name}", name=chat))] if chat else []
    if earlier and earlier[-1].reply:
        name = one_line(earlier[-1].reply.prompt, _NAME_LENGTH)
        notes.append(Note("follows", tr("follows “{prompt}”", prompt=name)))
        if left_out := len(earlier) - sent:
            turns = tr_plural(
                "{n:,} earlier turn sent, {left_out:,} left out",
                "{n:,} earlier turns sent, {left_out:,} left out",
                sent,
                left_out=left_out,
            )
        else:
            turns = tr_plural("{n:,} earlier turn sent", "{n:,} earlier turns sent", sent)
        notes.append(Note("history", turns))
    elif not (chat or question.attachments or question.notes) and is_follow_up(question.prompt):
        advice = tr("add -c to follow on from the last reply")
        notes.append(Note("independent", tr("cells are independent:"), advice))
    return notes


def _release(left_out: list[Turn], execution: Execution) -> None:
    """Let go of the oldest messages, which no budget could bring back into a request.

    Those of other cells stay, since a cell that is run again sees the turns just before it.
    """
    memory = 0
    for turn in reversed(left_out):
        memory += turn.memory
        final = turn.execution is execution or not turn.execution.cell_id
        if memory > LONGEST_PROMPT and final and turn.messages and turn.reply:
            turn.messages = []
            turn.reply = replace(turn.reply, reasoning="", reasoning_zh="", steps=[])


def without_figures(messages: Sequence[Message], model: str) -> list[Message]:
    """For a model that cannot see images, the agent's results keep only their text, which comes last."""
    if model not in TEXT_ONLY_MODELS:
        return list(messages)
    return [
        message | {"content": message["content"][-1]["text"]}
        if message["role"] == "tool" and isinstance(message["content"], list)
        else message
        for message in messages
    ]


def within_budget(turns: list[Turn], characters: int, with_reasoning: bool) -> list[Turn]:
    """The newest whole turns that fit, and always the last: a follow-up means nothing without it.

    On overflowing it drops to half, so that the prefix, and its cache, then holds for several turns.
    """
    sizes = [turn.size + turn.reasoning_size if with_reasoning else turn.size for turn in turns]
    first = total = 0
    for last, size in enumerate(sizes):
        total += size
        room = characters if total <= characters else characters // 2
        while total > room and first < last:
            total -= sizes[first]
            first += 1
    return turns[first:]


def _key(turn: Turn) -> tuple[object, int]:
    return turn.execution.cell_id or turn.execution, turn.number


def _place(turn: Turn) -> tuple[object, str]:
    return turn.execution.cell_id, turn.chat


def _size(message: Message) -> int:
    content = message["content"]
    if not isinstance(content, str):
        return sum(len(part["text"]) if "text" in part else _IMAGE_CHARACTERS for part in content)
    calls = message.get("tool_calls")
    return len(content) + (len(json.dumps(calls)) if calls else 0)


def _image_size(message: Message) -> int:
    parts = [] if isinstance(message["content"], str) else message["content"]
    return sum(len(part["image_url"]["url"]) for part in parts if "image_url" in part)
