"""Runs that stopped short, kept with all of their messages so that `--agent -c` can carry them on."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..chat.reply import Reply, Step
from ..chat.request import Question
from ..chat.session import Session
from ..chat.turns import Conversation, without_figures
from ..effort.steps import StepEffort
from ..errors import AccountError, APIError, DeepSeekError, Interrupted, Note
from ..text.language import tr
from ..text.plain import one_line

CARRY_ON = "Carry on from where you stopped, in the same language."
"""The prompt of a cell that has none of its own."""


@dataclass
class StoppedRun:
    before: Conversation
    chat: str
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


def is_bare(question: Question) -> bool:
    return question.prompt == CARRY_ON and not question.attachments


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
