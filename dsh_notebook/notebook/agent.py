"""`%%deepseek --agent`: lending the agent this kernel, and asking the user before its code runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..agent.loop import AgentRun
from ..agent.stopped import is_bare, stopped_run
from ..agent.tools import Kernel
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..text.language import tr
from .agent_view import AgentTerminalView, AgentView
from .capture import replaced
from .outputs import confirm, is_rich
from .runner import run_code


def run_agent(shell: Any, session: Session, question: Question, yes: bool, dry_run: bool) -> Reply | None:
    if is_bare(question) and not stopped_run(session, question):
        print(tr("There is no stopped run to carry on. To follow up on a finished one, add a prompt."))
        return None
    view = AgentView() if is_rich(shell) else AgentTerminalView(session.settings.translate)

    def approve(code: str) -> bool:
        return yes or _confirm(shell, view.before_asking())

    run = AgentRun(session, question, Kernel(approve, partial(run_code, shell), _describe(shell)), dry_run)
    if dry_run:
        print(run.next_request())
        return None
    return run.run(view.watch)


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
