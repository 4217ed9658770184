"""The turns of one endpoint, and which of them a new turn gets to see."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..api.providers import Message
from ..attach.attachments import attachment_notes
from ..config.settings import Settings
from ..effort.signals import is_follow_up
from ..errors import InputError, Note
from .executions import Cells, Execution, running_cells
from .reply import Reply
from .request import Question

_IMAGE_CHARACTERS = 3400  # An image is at most 1,024 tokens, however long its base64.


@dataclass(eq=False)
class Turn:
    """A cell's nth call. The object outlives re-runs, so the turns that follow it keep following it."""

    execution: Execution
    number: int
    chat: str = ""
    follows: "Turn | None" = None
    finished_at: int = -1
    reply: Reply | None = None
    messages: list[Message] = field(default_factory=list)
    size: int = 0
    reasoning_size: int = 0
    """Apart, because the model rereads, and bills, past reasoning only when it has tools."""


class Conversations:
    def __init__(self) -> None:
        self._turns: dict[tuple[object, int], Turn] = {}
        self._ranks: dict[tuple[object, str], int] = {}
        self._clock = itertools.count()
        self._cells = Cells()
        self._loose: Turn | None = None

    def join(self, question: Question, settings: Settings) -> tuple[Turn, Question]:
        """The question's place in its conversation, and the question with the turns that come before it."""
        chat = settings.chat
        turn, earlier = self._begin(running_cells(), chat, question.follow)
        sent = within_budget(earlier, settings.chat_budget, with_reasoning=bool(question.tools))
        notes = attachment_notes(question.attachments)
        if earlier or chat:
            left_out = f", {len(earlier) - len(sent)} left out" if len(sent) < len(earlier) else ""
            name = f"chat {chat}: " if chat else ""
            turns = "1 earlier turn" if len(sent) == 1 else f"{len(sent):,} earlier turns"
            notes.append(Note("history", f"{name}{turns} sent{left_out}"))
        elif not question.attachments and is_follow_up(question.prompt):
            notes.append(
                Note("independent", "cells are independent:", "add -c to follow on from the last reply")
            )
        messages = [message for each in sent for message in each.messages]
        previous = earlier[-1].reply.decision if earlier and earlier[-1].reply else None
        return turn, replace(question, earlier=messages, previous=previous, notes=notes)

    def _begin(self, cells: Cells | None, chat: str, follow: bool) -> tuple[Turn, list[Turn]]:
        """The running cell's next turn, emptied if it has run before, and the turns before it."""
        self._cells = cells or self._cells
        execution = self._cells.current
        turn = Turn(execution, next(execution.turn_numbers))
        turn = self._turns.get(_key(turn), turn)
        turn.execution, turn.chat, turn.reply, turn.messages = execution, chat, None, []
        turn.follows = self._turn_to_follow(turn) if follow and not chat else None
        earlier = self._before(turn)
        if follow and not earlier:
            cause = "There is no earlier reply from this server to follow."
            raise InputError("not-found", cause, "Ask once without -c.")
        return turn, earlier

    def finish(self, turn: Turn, messages: list[Message], reply: Reply) -> None:
        turn.messages, turn.reply = messages, reply
        turn.size = sum(map(_size, messages))
        turn.reasoning_size = sum(len(message.get("reasoning_content", "")) for message in messages)
        turn.finished_at = next(self._clock)
        if turn.execution.cell_id or turn.chat:
            self._turns[_key(turn)] = turn
            self._ranks.setdefault(_place(turn), turn.finished_at)
        else:
            self._loose = turn  # Nothing can come back to an older one, so those are not kept.

    def named(self, chat: str) -> list[Turn]:
        return sorted((turn for turn in self._standing() if turn.chat == chat), key=self._position)

    def latest(self) -> list[Turn]:
        """The conversation that `-c` would carry on."""
        last = max(self._standing(), key=lambda turn: turn.finished_at, default=None)
        return [*self._before(last), last] if last else []

    def names(self) -> list[str]:
        return sorted({turn.chat for turn in self._standing() if turn.chat})

    def forget(self, chat: str) -> int:
        """Forget a named conversation, or for "" all the turns outside one. Returns how many."""
        forgotten = len(self.named(chat))
        for key, turn in list(self._turns.items()):
            if turn.chat == chat:
                turn.reply = None
                del self._turns[key]
        self._ranks = {place: rank for place, rank in self._ranks.items() if place[1] != chat}
        self._loose = self._loose if chat else None
        return forgotten

    def _stands(self, turn: Turn) -> bool:
        return turn.reply is not None and self._cells.stands(turn.execution)

    def _gave_no_reply(self, turn: Turn) -> bool:
        return not turn.reply and self._turns.get(_key(turn)) is turn and self._cells.stands(turn.execution)

    def _standing(self) -> Iterator[Turn]:
        return (turn for turn in [*self._turns.values(), self._loose] if turn and self._stands(turn))

    def _position(self, turn: Turn) -> tuple[float, int]:
        """A cell keeps the place of its first reply. A cell that has had none comes last."""
        unranked = turn.finished_at if turn.reply else float("inf")
        return self._ranks.get(_place(turn), unranked), turn.number

    def _turn_to_follow(self, turn: Turn) -> Turn | None:
        followed = turn.follows
        if followed and self._gave_no_reply(followed):
            cause = "The cell that this one follows gave no reply when it last ran."
            raise InputError("bad-value", cause, "Run it again.")
        if followed and self._before(turn):
            return followed
        earlier = (other for other in self._standing() if self._position(other) < self._position(turn))
        return max(earlier, key=lambda other: other.finished_at, default=None)

    def _before(self, turn: Turn) -> list[Turn]:
        followed: dict[Turn, None] = {}  # An ordered set, newest first.
        first = turn
        while first.follows and first.follows is not turn and first.follows not in followed:
            first = first.follows
            followed[first] = None
        named = self.named(first.chat) if first.chat else []
        opening = [other for other in named if self._position(other) < self._position(first)]
        return opening + [link for link in reversed(followed) if self._stands(link)]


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
    return turn.execution.cell_id or turn, turn.chat


def _size(message: Message) -> int:
    content = message["content"]
    if not isinstance(content, str):
        return sum(len(part["text"]) if "text" in part else _IMAGE_CHARACTERS for part in content)
    calls = message.get("tool_calls")
    return len(content) + (len(json.dumps(calls)) if calls else 0)
