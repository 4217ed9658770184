"""`%%deepseek --agent`: lending the agent this kernel, and the user's say."""

from functools import partial
from typing import Any

from ..agent.loop import AgentRun
from ..agent.tools import Kernel
from ..chat.asking import Question
from ..chat.reply import Reply
from ..chat.session import DeepSeekSession
from .agent_view import AgentView
from .outputs import is_rich
from .prompts import confirm
from .runner import run_code
from .terminal import TerminalView


def run_agent(
    shell: Any, session: DeepSeekSession, question: Question, yes: bool, dry_run: bool
) -> Reply | None:
    run = AgentRun(session, question)
    if dry_run:
        print(run.next_request())
        return None

    def approve(code: str) -> bool:
        return yes or confirm("Run the code above?", "so no code ran. Add --yes to run it unasked")

    view = AgentView() if is_rich(shell) else TerminalView(session.translate)
    return run.run(Kernel(approve, partial(run_code, shell)), view.watch)
