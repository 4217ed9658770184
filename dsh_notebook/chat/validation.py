"""Judging a finished reply, and the question that asks again for one that is rejected."""

from dataclasses import replace

from ..api.providers import assistant_message
from ..effort.decision import LEVELS
from ..errors import APIError, DeepSeekError, InputError, Note
from ..text.language import speaking, tr, tr_noop
from ..text.plain import one_line
from .formats import Rejection
from .reply import Ending, Reply
from .request import Question

MOST_ATTEMPTS = 3


class InvalidAnswer(DeepSeekError):
    """The answer does not fit its format, or failed the user's check."""

    reason = ""
    """For the model, so always in the same words. Without one, asking again would not help."""


def judge(reply: Reply, question: Question) -> None:
    """Name what is wrong with a reply that the server ended in good order, and parse its data."""
    answered = reply.text.strip() or reply.tool_calls
    if reply.ending is Ending.TRUNCATED:
        if answered:
            cause = tr("The reply was cut at max_tokens.")
        else:
            cause = tr("The reasoning used up max_tokens before any answer.")
        advice = tr("Raise it with --max-tokens or max_tokens=, or lower the effort.")
        reply.error = Note("max-tokens", cause, advice)
        if question.is_validated:
            raise InvalidAnswer("max-tokens", cause, advice)
    elif question.is_validated:
        if fault := _fault(reply, question) if answered else Rejection(tr_noop("it is empty")):
            reply.data = None
            cause = tr("The answer was rejected: {reason}.", reason=one_line(fault.shown, 1000))
            error = InvalidAnswer("invalid-answer", cause, tr("Reword the prompt, or ask afresh with fresh."))
            error.reason = _in_one_line(fault)
            raise error
    elif not answered:
        raise APIError("no-answer", tr("The model ended without an answer."), tr("Run it again."))


def ask_again(question: Question, reply: Reply, error: InvalidAnswer) -> Question:
    """The same question a level up, followed by the rejected answer and the reason."""
    level = LEVELS[min(LEVELS.index(reply.decision.level) + 1, len(LEVELS) - 1)]
    complaint = (
        f"That answer was rejected: {error.reason}. Answer the same request again, with that put right."
    )
    exchange = [
        assistant_message(reply.text.strip() or "(empty)", ""),
        {"role": "user", "content": complaint},
    ]
    return replace(question, effort=level, later=[*question.later, *exchange])


def _fault(reply: Reply, question: Question) -> Rejection | None:
    failed_check = Rejection(tr_noop("it failed a check"))
    try:
        reply.data = question.format.parse(reply.text)
        with speaking("en"):  # What it raises is sent to the model, and may quote us.
            verdict = question.check(reply) if question.check else True
    except Rejection as rejection:
        return rejection
    except (ValueError, AssertionError) as error:
        return Rejection("{reason}", reason=reason) if (reason := _in_one_line(error)) else failed_check
    except Exception as error:
        cause = tr("The check raised {error}.", error=one_line(repr(error)))
        raise InputError("bad-check", cause, tr("Mend it and run again; the reply is stored.")) from None
    if verdict is None:
        advice = tr("Make it return True or False, and run again; the reply is stored.")
        raise InputError("bad-check", tr("The check returned None, which may mean yes or no."), advice)
    return None if verdict else failed_check


def _in_one_line(error: Exception) -> str:
    return one_line(str(error), 1000).rstrip(".。")
