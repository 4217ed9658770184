"""`%%deepseek`, `%deepseek` and `%dsh`: read the line, call the pipeline, show the result."""

from collections.abc import Callable
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import MAGIC_NO_VAR_EXPAND_ATTR, Magics, magics_class

from ..chat import pipeline
from ..chat.formats import FORMATS
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..client import DeepSeek
from ..display.bundles import line_bundle, reply_bundles
from ..errors import DeepSeekError, InputError, Interrupted
from ..text.language import notice_prompt, tr
from ..text.plain import visible
from . import commands
from .as_typed import running_source
from .context import fix_prompt, gather
from .fixes import keep_fix, recall_fix
from .flags import Line, manual, parse_line
from .hints import hints
from .history import History
from .outputs import is_rich, show
from .terminal import TerminalView
from .view import ReplyView

_SETTING_FLAGS = ("--effort", "--model", "--system", "--max-tokens", "--translate", "--chat")


class _Magic:
    """A magic whose line is not expanded, and whose help is in the language of the moment it is read."""

    def __init__(self, run: Callable[..., None], manual: Callable[[], str]) -> None:
        self._run, self._manual = run, manual
        setattr(self, MAGIC_NO_VAR_EXPAND_ATTR, True)

    def __call__(self, *line_and_cell: str) -> None:
        self._run(*line_and_cell)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return self._manual()


@magics_class
class DeepSeekMagics(Magics):
    shell: Any

    def __init__(self, shell: Any, client: DeepSeek) -> None:
        super().__init__(shell)
        self.client = client
        self.history = History(shell)
        deepseek = _Magic(self.deepseek, manual)
        self.magics["line"].update(deepseek=deepseek, dsh=_Magic(self.dsh, commands.manual))
        self.magics["cell"].update(deepseek=deepseek)

    def deepseek(self, line: str, cell: str | None = None) -> None:
        self.reply_to(line, cell)

    def dsh(self, line: str) -> None:
        commands.run(self.shell, self.client, line)

    def refuse_code_above(self) -> None:
        prompt = running_source(self.shell).partition("%%deepseek")[2].partition("\n")[2]
        notice_prompt(prompt)
        self.client.session().conversations.fail(prompt)
        raise UsageError(tr("%%deepseek must start its cell. Move the code above it to another cell."))

    def reply_to(self, line: str, cell: str | None = None) -> Reply | None:
        typed = cell if cell and cell.strip() else None
        notice_prompt(typed)  # First, so that a bad flag is reported in its language.
        flags = parse_line(line)
        notice_prompt(flags.prompt)
        reply = None
        try:
            reply = self._answer(flags, _prompt(flags, typed))
        except (DeepSeekError, KeyboardInterrupt, UsageError) as error:
            reply = error.reply if isinstance(error, DeepSeekError | Interrupted) else None
            if not (reply or flags.get("--dry-run")):
                self.client.session().conversations.fail(typed or flags.prompt or line)
            raise
        finally:
            if name := flags.get("--out"):
                self.shell.user_ns[name] = reply
        return reply

    def _answer(self, flags: Line, prompt: str) -> Reply | None:
        settings = {name[2:].replace("-", "_"): flags.get(name) for name in _SETTING_FLAGS if flags.all(name)}
        session = self.client.session(settings)
        fixing = flags.get("--fix", False)
        mended = fixing and not self.history.failure
        if flags.get("--agent") and flags.get("--continue") and not (prompt or fixing):
            from ..agent.stopped import CARRY_ON

            prompt = CARRY_ON
        question = Question(
            prompt or (fix_prompt() if fixing else ""),
            [] if mended else gather(flags, self.shell.user_ns, self.history, session.redact),
            FORMATS[flags.get("--format", "markdown")],
            follow=flags.get("--continue", False),
            debugging=fixing,
            fresh=flags.get("--fresh", False),
            notes=hints(flags, prompt, self.shell.user_ns, in_chat=bool(session.settings.chat)),
        )
        try:
            if mended:
                return self._earlier_fix(flags, session, prompt, question)
            return self._ask(flags, session, prompt, question)
        except InputError as error:
            if error.kind != "nothing-to-follow":
                raise
            print(error)  # Like the --fix that it follows, it lets Run All go on.
            return None

    def _ask(self, flags: Line, session: Session, prompt: str, question: Question) -> Reply | None:
        if flags.get("--agent"):
            from .agent import run_agent

            approved = bool(flags.get("--yes") or (flags.get("--yes-in-demo") and self.client.demo))
            return run_agent(self.shell, session, question, approved, flags.get("--dry-run"))
        if flags.get("--dry-run"):
            print(pipeline.dry_run(session, question))
            return None
        view = (ReplyView if is_rich(self.shell) else TerminalView)(session.settings.translate)
        reply: Reply | None = None
        try:
            reply = pipeline.ask(session, question, view.watch)
        except Interrupted as error:
            reply = error.reply  # It is complete if only a translation was outstanding.
            raise
        finally:
            if reply:
                self._offer_code(reply)
            if reply and flags.get("--fix"):
                keep_fix(session, prompt, reply)
        return reply

    def _earlier_fix(self, flags: Line, session: Session, prompt: str, question: Question) -> Reply | None:
        asking = not flags.get("--dry-run")
        if asking and (reply := recall_fix(session, prompt, question)):
            for bundle in reply_bundles(reply):
                show(bundle)
            self._offer_code(reply)
            return reply
        print(tr("Nothing to fix: no cell has failed, or it has since run well."))
        if asking and is_rich(self.shell):  # In a terminal, no line is waiting to follow this one.
            session.conversations.skip(question.prompt)
        return None

    def _offer_code(self, reply: Reply) -> None:
        """A kernel cannot see whether the cell is there already, so only a new answer adds one.

        A replay is not new, and nor is a scripted reply, although the demo's store starts empty.
        """
        if reply.status != "complete" or not (code := reply.format.next_cell(reply.text)):
            return
        if reply.replayed or reply.scripted:
            show(
                line_bundle([tr("No cell was added. To get one, run `%dsh code` straight after this cell.")])
            )
        else:
            self.shell.set_next_input(visible(code), replace=False)


def _prompt(flags: Line, cell: str | None) -> str:
    if flags.problem:
        raise UsageError(flags.problem)
    if flags.prompt and cell:
        raise UsageError(
            tr(
                "{word} is not a flag. Put the prompt below the first line, and quote values with spaces.",
                word=repr(flags.prompt.split()[0]),
            )
        )
    if flags.get("--yes") and not flags.get("--agent"):
        raise UsageError(tr("--yes only means something with --agent. Add that, or leave it out."))
    if flags.get("--agent") and flags.get("--format", "markdown") != "markdown":
        raise UsageError(tr("--agent answers in Markdown. Leave out --format."))
    return cell.strip("\r\n") if cell else flags.prompt
