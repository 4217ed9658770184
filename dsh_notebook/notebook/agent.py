"""`%%deepseek --agent`: lending the agent this kernel, and asking the user before its code runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..agent.loop import AgentRun
from ..agent.stopped import CARRY_ON, keep_course, recall_course
from ..agent.tools import Kernel
from ..chat.conversations import Follow
from ..chat.reply import Reply
from ..chat.request import Question, Request, content_key
from ..chat.session import Session
from ..errors import InputError
from ..text.language import tr
from .agent_view import AgentTerminalView, AgentView
from .cells import CELLS
from .following import Stop, is_earlier_run, latest_of
from .outputs import confirm, is_rich
from .recording import replaced
from .runner import CodeRun


def run_agent(shell: Any, session: Session, question: Question, follow: Follow, yes: bool) -> Reply:
    view = AgentView() if is_rich(shell) else AgentTerminalView(session.settings.translate)

    def approve(code: str) -> bool:
        with _only_its_own_answer(shell):
            return yes or confirm(view.question, tr("Add --yes to run code unasked."))

    current, latest = CELLS.current, latest_of(session)
    run, stop = _open(session, question, follow, _lent(shell, approve))
    try:
        return run.run(view.watch)
    finally:
        if stop and is_earlier_run(stop.opened):
            keep_course(session, _key(session), run.course)
        elif stop or not run.is_replay:
            keep_course(session, _key(session), None)
        latest.stops = {cell: each for cell, each in latest.stops.items() if cell and each is not stop}
        if not run.is_finished:
            stop = Stop(run, stop.opened if stop else current, current, CELLS.now())
            latest.stops[None] = latest.stops[current.place] = stop


def first_request(shell: Any, session: Session, question: Question, follow: Follow) -> Request:
    return _open(session, question, follow, _lent(shell, lambda code: False), dry_run=True)[0].next_request()


def _open(
    session: Session, question: Question, follow: Follow, kernel: Kernel, dry_run: bool = False
) -> tuple[AgentRun, Stop | None]:
    """`-c` carries on this cell's own run, or replays it. Failing that, with no prompt it takes the last run.

    A prompt in another cell is an ordinary follow-up, which sees the stopped run as an earlier turn.
    """
    if follow is not True:
        return AgentRun(session, question, follow, kernel, dry_run=dry_run), None
    is_bare = question.prompt == CARRY_ON and not question.attachments
    if not (stop := _own_stop(session, is_bare)):
        course = recall_course(session, _key(session), question.prompt)
        if course or not is_bare:
            return AgentRun(session, question, follow, kernel, course, dry_run), None
        stop = latest_of(session).stops.get(None)
    if not stop:
        cause = tr("There is no stopped run to carry on. To follow up on a finished one, add a prompt.")
        raise InputError("nothing-to-follow", cause)
    shows_all = is_earlier_run(stop.opened) or is_earlier_run(stop.execution)
    return stop.run.carried_on(session, question, kernel, shows_all), stop


def _own_stop(session: Session, is_bare: bool) -> Stop | None:
    latest = latest_of(session)
    stop = latest.stops.get(CELLS.current.place)
    if not (stop and is_earlier_run(stop.execution) and latest.is_unchanged(stop.run.before, stop.time)):
        return None
    # On Run All, a bare -c below a run takes that run's new stop.
    return stop if is_earlier_run(stop.opened) or not is_bare else None


def _key(session: Session) -> str:
    return content_key("agent", session.endpoint.identity, CELLS.current.place)


def _lent(shell: Any, approve: Callable[[str], bool]) -> Kernel:
    """With what the model should know before it draws."""
    from ..lab.charts import cjk_family

    if family := cjk_family():
        fonts = (
            f"The installed font that draws Chinese is {family}. Before you put Chinese in a figure, "
            f'set plt.rcParams["font.family"] = ["DejaVu Sans", "{family}"], after any change of style.'
        )
    else:
        fonts = "No installed font draws Chinese, so write the text of figures in English."
    if not is_rich(shell):
        fonts += " This terminal shows no figures, so save them to files."
    return Kernel(approve, lambda code, report: CodeRun(shell, report).run(code), fonts)


@contextmanager
def _only_its_own_answer(shell: Any) -> Iterator[None]:
    """JupyterLab leaves the box of an interrupted question open, and the kernel takes any box's answer.

    An answer names the question that it was typed under, so those that name another are dropped.
    """
    session = getattr(getattr(shell, "kernel", None), "session", None)
    if not session:
        yield
        return
    send, receive, asked = session.send, session.recv, set()

    def send_and_note(*args: Any, **options: Any) -> Any:
        message = send(*args, **options)
        if message and message["header"]["msg_type"] == "input_request":
            asked.add(message["header"]["msg_id"])
        return message

    def receive_unless_stale(*args: Any, **options: Any) -> Any:
        identities, message = receive(*args, **options)
        parent = message["parent_header"] if message else {}
        is_stale = parent.get("msg_type") == "input_request" and parent.get("msg_id") not in asked
        return (None, None) if is_stale else (identities, message)

    with replaced(session, "send", send_and_note), replaced(session, "recv", receive_unless_stale):
        yield
