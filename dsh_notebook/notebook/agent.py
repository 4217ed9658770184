"""`%%deepseek --agent`: lending the agent this kernel, and asking the user before its code runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..agent.loop import AgentRun
from ..agent.stopped import CARRY_ON, keep_course, recall_course
from ..agent.tools import Kernel
from ..chat.conversations import Follow
from ..chat.reply import Reply
from ..chat.request import Question, Request, content_key
from ..chat.session import Session
from ..text.language import tr
from .agent_view import AgentTerminalView, AgentView
from .cells import CELLS, Execution
from .following import LatestOfCells, latest_of
from .outputs import confirm, is_rich
from .recording import replaced
from .runner import run_code


class _Stop(NamedTuple):
    run: AgentRun
    opened: Execution
    execution: Execution
    time: int


_stops: WeakKeyDictionary[LatestOfCells, dict[str | None, _Stop]] = WeakKeyDictionary()
"""For each server, the stopped run of each cell. Under None is the last run of all, unless it finished."""


def run_agent(
    shell: Any, session: Session, question: Question, follow: Follow, yes: bool, dry_run: bool
) -> Reply | None:
    """`-c` carries on this cell's own run, or replays it. Failing that, with no prompt it takes the last run.

    A prompt in another cell is an ordinary follow-up, which sees the stopped run as an earlier turn.
    """
    current, latest = CELLS.current, latest_of(session)
    key = content_key("agent", session.endpoint.identity, current.cell)
    is_bare = question.prompt == CARRY_ON and not question.attachments
    stop = course = None
    if follow is True:
        stop = _own_stop(latest, is_bare)
        course = None if stop else recall_course(session, key, question.prompt)
        if is_bare and not (stop or course or (stop := _standing_stop(latest, None))):
            print(tr("There is no stopped run to carry on. To follow up on a finished one, add a prompt."))
            return None
    view = AgentView() if is_rich(shell) else AgentTerminalView(session.settings.translate)

    def approve(code: str) -> bool:
        with _only_its_own_answer(shell):
            return yes or confirm(view.question, tr("Add --yes to run code unasked."))

    kernel = Kernel(approve, partial(run_code, shell), _describe(shell))
    if stop:
        run = stop.run.carried_on(
            session, question, kernel, _is_here(stop.opened) or _is_here(stop.execution)
        )
    else:
        run = AgentRun(session, question, follow, kernel, course, dry_run)
    if dry_run:
        print(run.next_request())
        return None
    try:
        return run.run(view.watch)
    finally:
        if not course:
            keep_course(session, key, run.course if stop and _is_here(stop.opened) else None)
        kept = _stops.get(latest, {}).items()
        stops = _stops[latest] = {cell: each for cell, each in kept if cell and each is not stop}
        if not run.is_finished:
            stops[None] = stops[current.cell] = _Stop(
                run, stop.opened if stop else current, current, CELLS.now()
            )


def first_request(shell: Any, question: Question, follow: Follow, session: Session) -> Request:
    kernel = Kernel(lambda code: False, partial(run_code, shell), _describe(shell))
    return AgentRun(session, question, follow, kernel, dry_run=True).next_request()


def _is_here(execution: Execution) -> bool:
    """Whether it is an earlier run of this cell."""
    return bool(execution.cell) and execution.cell == CELLS.current.cell and execution is not CELLS.current


def _standing_stop(latest: LatestOfCells, cell: str | None) -> _Stop | None:
    stop = _stops.get(latest, {}).get(cell)
    return stop if stop and not latest.answered_since(stop.execution, stop.time) else None


def _own_stop(latest: LatestOfCells, is_bare: bool) -> _Stop | None:
    stop = _standing_stop(latest, CELLS.current.cell)
    is_own = stop and _is_here(stop.execution) and (_is_here(stop.opened) or not is_bare)
    return stop if stop and is_own and latest.is_unchanged(stop.run.before, stop.time) else None


def _describe(shell: Any) -> str:
    """What the model should know before it draws."""
    from ..lab.charts import cjk_family

    if family := cjk_family():
        fonts = (
            f"The installed font that draws Chinese is {family}. Before you put Chinese in a figure, "
            f'set plt.rcParams["font.family"] = ["DejaVu Sans", "{family}"], after any change of style.'
        )
    else:
        fonts = "No installed font draws Chinese, so write the text of figures in English."
    return fonts if is_rich(shell) else f"{fonts} This terminal shows no figures, so save them to files."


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
