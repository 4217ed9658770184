"""`%%deepseek`, `%deepseek` and `%dsh`: read the line, call the pipeline, show the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import MAGIC_NO_VAR_EXPAND_ATTR, Magics, magics_class

from ..attach.attachments import for_model
from ..chat import conversations
from ..chat.conversations import Follow
from ..chat.formats import FORMATS
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..client import DeepSeek
from ..display.bundles import display_reply, line_bundle
from ..errors import DeepSeekError, InputError, Interrupted
from ..text.language import current_language, notice_prompt, speaking, tr
from ..text.plain import did_you_mean, visible
from . import commands
from .as_typed import running_source
from .cell_log import CellLog, Failure
from .context import gather
from .fixes import fix_prompt, keep_fix, other_error, recall_fix
from .flags import HELP, Line, manual, parse_line
from .following import latest_of
from .hints import hints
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
        self.log = CellLog(shell)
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
        self._not_asked(prompt)
        raise UsageError(tr("%%deepseek must start its cell. Move the code above it to another cell."))

    def reply_to(self, line: str, cell: str | None = None) -> Reply | None:
        if HELP.fullmatch(line):
            self.shell.run_line_magic("pinfo", "%%deepseek")
            return None
        typed = cell if cell and cell.strip() else None
        notice_prompt(typed)  # First, so that a bad flag is reported in its language.
        flags = parse_line(line)
        notice_prompt(flags.prompt)
        reply = None
        try:
            with speaking(current_language()):
                reply = self._answer(flags, _prompt(flags, typed))
        except (DeepSeekError, KeyboardInterrupt, UsageError) as error:
            reply, kind = getattr(error, "reply", None), getattr(error, "kind", "")
            if kind == "nothing-to-follow":
                print(error)  # Like the --fix that it follows, it lets Run All go on.
                return None
            if not (reply or flags.get("--dry-run") or kind == "no-reply"):
                self._not_asked(typed or flags.prompt or line)
            raise
        finally:
            if name := flags.get("--out"):
                self.shell.user_ns[name] = reply
            if reply:
                self._offer_code(reply)
        return reply

    def _not_asked(self, prompt: str, skipped: bool = False) -> None:
        session = self.client.session()
        latest_of(session).not_asked(session.redact(prompt), skipped)

    def _answer(self, flags: Line, prompt: str) -> Reply | None:
        settings = {name[2:].replace("-", "_"): flags.get(name) for name in _SETTING_FLAGS if flags.all(name)}
        session, follow = self.client.session(settings), _follow(flags, self.shell.user_ns)
        failure = self.log.failure_to_fix() if flags.get("--fix") else None
        if flags.get("--fix") and not failure:
            return self._earlier_fix(flags, settings, prompt, follow)
        question = self._question(flags, session, prompt, failure)
        preview = conversations.dry_run
        if flags.get("--agent"):
            from . import agent

            preview = partial(agent.first_request, self.shell)
        if flags.get("--dry-run"):
            print(preview(session, question, follow))
            return None
        paid = self.client.paid_session(settings, lambda own: preview(own, question, follow))
        session, reply = paid or session, None
        try:
            if flags.get("--agent"):
                yes = flags.get("--yes") or (flags.get("--yes-in-demo") and self.client.demo and not paid)
                reply = agent.run_agent(self.shell, session, question, follow, bool(yes))
            else:
                view = (ReplyView if is_rich(self.shell) else TerminalView)(session.settings.translate)
                reply = conversations.ask(session, question, follow, view.watch)
        except Interrupted as error:
            reply = error.reply  # It is complete if only a translation was outstanding.
            raise
        finally:
            if reply and failure:
                keep_fix(session, prompt, reply)
        return reply

    def _question(self, flags: Line, session: Session, prompt: str, failure: Failure | None) -> Question:
        namespace, last = self.shell.user_ns, self.log.failure
        new_error = last and latest_of(session).has_answered_only_before(last.execution.time)
        notes = hints(flags, prompt, namespace, bool(session.settings.chat), bool(new_error))
        if failure and last and last is not failure:
            notes.append(other_error())
        if not prompt and failure:
            prompt = fix_prompt()
        elif not prompt and flags.get("--agent") and flags.get("--continue"):
            from ..agent.stopped import CARRY_ON

            prompt = CARRY_ON
        attachments = gather(flags, namespace, self.log, failure, session.redact)
        return Question(
            prompt,
            for_model(attachments, session.endpoint, session.settings.model),
            FORMATS[flags.get("--format", "markdown")],
            debugging=bool(failure),
            fresh=flags.get("--fresh", False),
            notes=notes,
        )

    def _earlier_fix(
        self, flags: Line, settings: dict[str, Any], prompt: str, follow: Follow
    ) -> Reply | None:
        question = Question(prompt or fix_prompt(), format=FORMATS[flags.get("--format", "markdown")])
        asking = not flags.get("--dry-run")
        for demo in (False, True) if asking else ():  # What the user has paid for comes before the demo's.
            if reply := recall_fix(self.client.session(settings, demo), prompt, question, follow):
                display_reply(reply)
                return reply
        nothing = tr("Nothing to fix: no cell has failed, or it has since run well.")
        print(other_error() if self.log.failure else nothing)
        if asking and is_rich(self.shell):  # In a terminal, no line is waiting to follow this one.
            self._not_asked(question.prompt, skipped=True)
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


def _follow(flags: Line, namespace: dict[str, Any]) -> Follow:
    name = flags.get("--after")
    if name is None:
        return bool(flags.get("--continue"))
    if flags.get("--continue"):
        raise UsageError(tr("-c and --after both say what to follow. Leave one out."))
    if name.isdecimal() and len(name) < 19 and int(name):
        return int(name)
    if isinstance(reply := namespace.get(name), Reply):
        return reply
    replies = [name for name, value in namespace.items() if isinstance(value, Reply)]
    advice = did_you_mean(
        name, replies, tr("Keep a reply with `-o NAME`, or give a number from `%dsh history`.")
    )
    raise InputError("not-found", tr("There is no reply in a variable {name}.", name=name), advice)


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
