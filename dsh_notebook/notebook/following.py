"""Mapping cells to turns.

`-c` follows the last question. Run again, it keeps its parent, unless an earlier turn of its own
conversation has since been run again or deleted, and then it chooses afresh. `--chat` does the same among the
questions of its name.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from ..chat import latest
from ..chat.conversations import NAME_LENGTH
from ..chat.session import Session
from ..chat.turns import Conversation, Turn
from ..errors import InputError
from ..text.language import tr
from ..text.plain import one_line
from .cells import CELLS, Execution

if TYPE_CHECKING:
    from ..agent.loop import AgentRun


@dataclass(frozen=True, eq=False)
class Asked:
    """A cell's question. Its conversation ends with its own turn only once it is answered."""

    execution: Execution
    time: int
    chat: str
    prompt: str
    conversation: Conversation
    answered: bool = False
    skipped: bool = False
    """It had nothing to ask, as a `--fix` has once the error is mended."""


class Stop(NamedTuple):
    """An agent's run that can be carried on, with the cell that opened it and the cell that it stopped in."""

    run: "AgentRun"
    opened: Execution
    execution: Execution
    time: int


class LatestOfCells(latest.Latest):
    def __init__(self) -> None:
        super().__init__()
        self.stops: dict[str | None, Stop] = {}
        """Each cell's stopped run, until it has another answer. Under None is the last run of all."""
        self._questions: dict[tuple[str | None, str, bool], Asked] = {}
        """Each cell's last question and last answer, in each chat."""
        self._choices: dict[tuple[str | None, str], Asked] = {}
        """Each cell's first question that had to choose its parent."""
        self._cell_of: WeakKeyDictionary[Turn, Execution] = WeakKeyDictionary()

    def last(self, chat: str = "") -> Conversation | None:
        return next((each.conversation for each in self._standing(chat) if each.answered), None)

    def to_follow(self, chat: str, prompt: str) -> Conversation | None:
        current = CELLS.current
        kept = self._choices.get((current.place, chat))
        if kept and self._is_first(chat) and self.is_unchanged(kept.conversation, kept.time):
            return kept.conversation
        for other in self._standing(chat):
            if any(map(is_earlier_run, self._cells(other.conversation))):
                continue  # It follows this cell, so it comes after it.
            if other.answered:
                return other.conversation
            handled = other.execution is current  # The code that asks has seen the error and gone on.
            asked_again = not other.execution.place and other.prompt == prompt
            if not chat and (other.skipped or not (handled or asked_again)):
                raise self._refusal(other)
        return None

    def asked(self, chat: str, prompt: str, before: Conversation, chosen: bool) -> None:
        cell, question = CELLS.current.place, Asked(CELLS.current, CELLS.now(), chat, prompt, before)
        if cell and self._is_first(chat):
            self._choices.pop((cell, chat), None)
            if chosen:
                self._choices[cell, chat] = question
        self._add(question)

    def answered(self, chat: str, conversation: Conversation) -> None:
        cell, turn = CELLS.current.place, conversation.turns[-1]
        self._cell_of[turn] = CELLS.current
        self._questions.pop((cell, chat, False), None)
        self._add(Asked(CELLS.current, CELLS.now(), chat, turn.prompt, conversation, answered=True))
        if cell:
            self.stops = {key: each for key, each in self.stops.items() if each.execution.place != cell}

    def not_asked(self, prompt: str, skipped: bool = False) -> None:
        """The running cell got no further than its flags, so `-c` must not pass over it to an older one."""
        self._add(Asked(CELLS.current, CELLS.now(), "", prompt, Conversation(""), skipped=skipped))

    def is_unchanged(self, conversation: Conversation, since: int) -> bool:
        return not any(CELLS.changed_since(each, since) for each in self._cells(conversation))

    def has_answered_only_before(self, time: int) -> bool:
        return next((each.time < time for each in self._standing("") if each.answered), False)

    def chats(self) -> list[str]:
        """The names in use, the newest first. That of a question outside any is ""."""
        return list(dict.fromkeys(each.chat for each in self._standing("") if each.answered))

    def forget(self, chat: str) -> None:
        """Forget a named conversation, or for "" all the turns outside one."""
        self.names.add(chat)
        self._questions = {key: each for key, each in self._questions.items() if each.chat != chat}
        self._choices = {key: each for key, each in self._choices.items() if each.chat not in (chat, "")}

    def _add(self, question: Asked) -> None:
        self._questions[question.execution.place, question.chat, question.answered] = question

    def _is_first(self, chat: str) -> bool:
        """Whether the running cell has yet to ask anything."""
        return not any(each.execution is CELLS.current for each in self._standing(chat))

    def _standing(self, chat: str) -> list[Asked]:
        """The newest first."""
        questions = (each for each in list(self._questions.values()) if chat in ("", each.chat))
        return sorted(
            (each for each in questions if not each.execution.outdated), key=lambda each: -each.time
        )

    def _cells(self, conversation: Conversation) -> list[Execution]:
        return list(filter(None, map(self._cell_of.get, conversation.turns)))

    def _refusal(self, question: Asked) -> InputError:
        if question.skipped:
            cause = tr("The cell that this one follows had nothing to ask.")
            return InputError("nothing-to-follow", cause, tr("To follow another, use --after."))
        name = one_line(question.prompt, NAME_LENGTH)
        cause = tr("This follows “{prompt}”, which gave no reply when it last ran.", prompt=name)
        if question.execution.place:
            return InputError("no-reply", cause, tr("Run that cell again, and then this one."))
        # With no cell to run again or delete, it would stay in the way for good.
        self._questions.pop((None, question.chat, False), None)
        return InputError(
            "no-reply", cause, tr("Ask that again, or repeat this to follow the reply before it.")
        )


def is_earlier_run(execution: Execution) -> bool:
    """Whether it is an earlier run of the running cell."""
    return execution.outdated and execution.place == CELLS.current.place


def latest_of(session: Session) -> LatestOfCells:
    assert isinstance(session.latest, LatestOfCells)
    return session.latest


def watch_cells(shell: Any) -> None:
    """`dsh.ask` needs this too, in a kernel that never loads the extension."""
    latest.new_latest = LatestOfCells
    CELLS.watch(shell)
