"""`%%deepseek --agent`: lending the agent this kernel, and asking the user before its code runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..agent.loop import AgentRun
from ..agent.stopped import StoppedRun, is_bare
from ..agent.tools import Kernel
from ..chat.conversations import Follow
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..text.language import tr
from .agent_view import AgentTerminalView, AgentView
from .cells import CELLS, Execution
from .following import LatestOfCells, latest_of
from .outputs import confirm, is_rich
from .recording import replaced
from .runner import run_code


class _Stop(NamedTuple):
    run: StoppedRun
    execution: Execution
    time: int


_stops: WeakKeyDictionary[LatestOfCells, dict[str | None, _Stop]] = WeakKeyDictionary()
"""For each server, the stopped run of each cell. Under None is the last run of all, unless it finished."""


def run_agent(
    shell: Any, session: Session, question: Question, follow: Follow, yes: bool, dry_run: bool
) -> Reply | None:
    stopped = _run_to_carry_on(session, question) if follow is True else None
    if is_bare(question) and not stopped:
        print(tr("There is no stopped run to carry on. To follow up on a finished one, add a prompt."))
        return None
    view = AgentView() if is_rich(shell) else AgentTerminalView(session.settings.translate)

    def approve(code: str) -> bool:
        return yes or _confirm(shell, view.before_asking())

    kernel = Kernel(approve, partial(run_code, shell), _describe(shell))
    run = AgentRun(session, question, follow, kernel, stopped, dry_run)
    if dry_run:
        print(run.next_request())
        return None
    try:
        return run.run(view.watch)
    finally:
        kept = _stops.get(latest_of(session), {}).items()
        stops = _stops[latest_of(session)] = {
            cell: each for cell, each in kept if cell and each.run is not stopped
        }
        if run.stopped:
            stops[None] = stops[CELLS.current.cell] = _Stop(run.stopped, CELLS.current, CELLS.now())


def _run_to_carry_on(session: Session, question: Question) -> StoppedRun | None:
    """With no prompt `-c` carries on the last run, and with a prompt this cell's own.

    A prompt in another cell is an ordinary follow-up, which sees the stopped run as an earlier turn.
    """
    latest, cell = latest_of(session), CELLS.current.cell
    stop = _stops.get(latest, {}).get(None if is_bare(question) else cell or "")
    if not stop or latest.answered_since(stop.execution, stop.time):
        return None
    is_own = stop.execution is not CELLS.current and latest.is_unchanged(stop.run.before, stop.time)
    return stop.run if is_own or is_bare(question) else None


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


def _confirm(shell: Any, step: str) -> bool:
    question = tr("Run the code of step {number}, above?", number=step)
    with _only_its_own_answer(shell):
        return confirm(question, tr("Add --yes to run code unasked."))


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
