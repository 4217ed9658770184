"""`%%deepseek`, `%deepseek` and `%dsh`: read the line, call the pipeline, show the result."""

import inspect
import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from ..chat import pipeline
from ..chat.formats import FORMATS
from ..chat.reply import Reply
from ..chat.request import Question
from ..client import DeepSeek
from ..errors import DeepSeekError, Interrupted
from ..text.plain import visible
from . import commands
from .context import fix_prompt, gather
from .flags import Line, manual, parse_line
from .history import History
from .outputs import is_rich
from .terminal import TerminalView
from .view import ReplyView

_SETTING_FLAGS = ("--effort", "--model", "--system", "--max-tokens", "--translate", "--chat")


@magics_class
class DeepSeekMagics(Magics):
    shell: Any

    def __init__(self, shell: Any, client: DeepSeek) -> None:
        super().__init__(shell)
        self.client = client
        self.history = History(shell)
        self.stdout_errors = sys.stdout.errors

    @no_var_expand
    @line_cell_magic
    def deepseek(self, line: str, cell: str | None = None) -> None:
        """Ask DeepSeek, at the reasoning effort that the prompt needs.

            %%deepseek -v df
            找出 df 里的异常值，并解释为什么。

            %deepseek -e low what is a monad?

        The prompt is sent as typed, with no {x} or $x expansion. On one line, flags end at its first word.

        Flags:

        FLAGS

        Cells are independent unless they use -c or --chat, and an unchanged request is replayed at no cost.
        A failed or interrupted call keeps its partial text and stops Run All.
        For a key see `%dsh login`, to try it without one `%dsh demo`, and for settings `%config DeepSeek`.
        """
        self.reply_to(line, cell)

    def reply_to(self, line: str, cell: str | None = None) -> Reply | None:
        flags = parse_line(line)
        reply = None
        try:
            reply = self._answer(flags, _prompt(flags, cell))
        except (DeepSeekError, Interrupted) as error:
            reply = error.reply
            raise
        finally:
            if name := flags.get("--out"):
                self.shell.user_ns[name] = reply
        return reply

    deepseek.__doc__ = inspect.cleandoc(str(deepseek.__doc__)).replace("FLAGS", manual())

    @no_var_expand
    @line_magic
    def dsh(self, line: str) -> Any:
        return commands.run(self.shell, self.client, line)

    dsh.__doc__ = commands.manual()

    def _answer(self, flags: Line, prompt: str) -> Reply | None:
        if flags.get("--fix") and not self.history.failure:
            print("Nothing to fix: no cell has failed, or it has since run well.")
            return None
        settings = {name[2:].replace("-", "_"): flags.get(name) for name in _SETTING_FLAGS if flags.all(name)}
        session = self.client.session(settings)
        question = Question(
            prompt or (fix_prompt() if flags.get("--fix") else ""),
            gather(flags, self.shell.user_ns, self.history, session.redact),
            FORMATS[flags.get("--format", "markdown")],
            follow=flags.get("--continue", False),
            debugging=flags.get("--fix", False),
            fresh=flags.get("--fresh", False),
        )
        if flags.get("--agent"):
            from .agent import run_agent

            return run_agent(self.shell, session, question, flags.get("--yes", False), flags.get("--dry-run"))
        if flags.get("--dry-run"):
            print(pipeline.dry_run(session, question))
            return None
        view = ReplyView() if is_rich(self.shell) else TerminalView(session.settings.translate)
        reply = pipeline.ask(session, question, view.watch)
        self._fill_next_cell(reply)
        return reply

    def _fill_next_cell(self, reply: Reply) -> None:
        if reply.status == "complete" and not reply.replayed and (code := reply.format.next_cell(reply.text)):
            self.shell.set_next_input(visible(code), replace=False)


def _prompt(flags: Line, cell: str | None) -> str:
    body = (cell or "").strip("\r\n") if (cell or "").strip() else ""
    if flags.problem:
        raise UsageError(flags.problem)
    if flags.prompt and body:
        word = flags.prompt.split()[0]
        raise UsageError(
            f"{word!r} is not a flag. Put the prompt below the first line, and quote values with spaces."
        )
    if flags.get("--yes") and not flags.get("--agent"):
        raise UsageError("--yes only means something with --agent. Add that, or leave it out.")
    if flags.get("--agent") and flags.get("--format", "markdown") != "markdown":
        raise UsageError("--agent answers in Markdown. Leave out --format.")
    return body or flags.prompt
