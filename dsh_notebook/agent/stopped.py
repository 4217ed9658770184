"""Runs that stopped short, kept with all of their messages so that `--agent -c` can carry them on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from ..chat.conversations import Conversations, Turn, without_figures
from ..chat.executions import current_execution
from ..chat.reply import Reply, Step
from ..chat.request import Question
from ..chat.session import Session
from ..effort.steps import StepEffort
from ..errors import AccountError, APIError, DeepSeekError, Interrupted, Note
from ..text.language import tr
from ..text.plain import one_line

CARRY_ON = "Carry on from where you stopped, in the same language."
"""The prompt of a cell that has none of its own."""


@dataclass
class StoppedRun:
    turn: Turn
    question: Question
    """With the run's messages in `later`."""
    reply: Reply
    last_step: Step | None
    effort: StepEffort
    session: Session
    folder: Path | None
    """Where its session found the key."""

    def lend_key(self, session: Session) -> None:
        """If the run's code has changed folder, a new session no longer finds its `.env`."""
        moved = working_folder() != self.folder
        if moved and not session.key and session.endpoint == self.session.endpoint:
            session.key = self.session.key

    @property
    def is_replaced(self) -> bool:
        """Whether its cell has since had another reply. A slip such as a mistyped flag loses nothing."""
        return self.turn.reply is not None and self.turn.reply is not self.reply


@dataclass
class _StoppedRuns:
    last: StoppedRun | None = None
    """The last run of all, unless it finished."""
    by_cell: dict[str, StoppedRun] = field(default_factory=dict)


_STOPPED: WeakKeyDictionary[Conversations, _StoppedRuns] = WeakKeyDictionary()


def stopped_run(session: Session, question: Question) -> StoppedRun | None:
    """The run that `-c` carries on: with no prompt the last one, and with a prompt this cell's own.

    A prompt in another cell is an ordinary follow-up, which sees the stopped run as an earlier turn.
    """
    runs, execution = _STOPPED.get(session.conversations), current_execution()
    if not (runs and question.follow):
        return None
    run = runs.last if is_bare(question) else runs.by_cell.get(execution.cell_id or "")
    if not run or run.is_replaced:
        return None
    if is_bare(question):
        return run
    followed = run.turn.follows
    outdated = followed and followed.time > run.turn.time  # As in a second Run All.
    return None if outdated or run.turn.execution is execution else run


def is_bare(question: Question) -> bool:
    return question.prompt == CARRY_ON and not question.attachments


def remember(conversations: Conversations, run: StoppedRun, carried_on: StoppedRun | None) -> None:
    """Note how a run ended. One that finished leaves nothing to carry on."""
    runs = _STOPPED.setdefault(conversations, _StoppedRuns())
    runs.by_cell = {
        cell: kept for cell, kept in runs.by_cell.items() if kept is not carried_on and not kept.is_replaced
    }
    runs.last = None if run.reply.status == "complete" else run
    if runs.last and run.turn.execution.cell_id:
        runs.by_cell[run.turn.execution.cell_id] = run


def carried_on(stopped: StoppedRun, asked: Question, model: str) -> Question:
    """The stopped run's next question. It is the one that the run would have asked, unless more is said."""
    question = stopped.question
    later = list(question.later)
    if not is_bare(asked) and asked.messages[0] != question.messages[0]:
        later += asked.messages
    elif later and later[-1]["role"] == "assistant":  # Its last reply was cut.
        later.append({"role": "user", "content": CARRY_ON})
    name = one_line(stopped.reply.prompt, 30)
    return replace(
        question,
        earlier=without_figures(question.earlier, model),
        later=without_figures(later, model),
        fresh=asked.fresh,
        notes=[Note("carries-on", tr("carries on “{prompt}”", prompt=name))],
    )


def say_how_to_carry_on(result: Reply, failure: DeepSeekError | Interrupted | None) -> None:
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


def working_folder() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # It has been deleted, as a temporary one is.
        return None
