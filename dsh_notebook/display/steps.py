"""An agent's run as display bundles: its checklist, and each piece of code with what came of it."""

import base64
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ..chat.reply import Action, Output, Reply, Step
from ..text.language import tr, tr_noop, tr_plural
from ..text.plain import NO_MATHS, escape_everything, escape_html, fence, one_line, visible
from .bundles import Bundle, answer_bundle, fold_markdown, level_html, line_bundle, status_bundle
from .status import decision_parts, score_hint

MOST_OUTPUTS = 42
"""JupyterLab hides a cell's outputs after the fiftieth. This leaves room for the ending, and a few more."""
_TODO_MARKS = {"completed": "✓", "in_progress": "▶", "pending": "○"}
_STATES = {
    "waiting": tr_noop("waiting for your answer"),
    "running": tr_noop("running"),
    "done": tr_noop("done"),
    "failed": tr_noop("failed"),
    "declined": tr_noop("skipped"),
    "interrupted": tr_noop("interrupted"),
    "truncated": tr_noop("truncated"),
}
_WITHIN_MARKDOWN = str.maketrans({"\n": " ", "\r": " ", "$": "&#36;", "\\": "&#92;", "`": "&#96;"})
_RULE = "border-top:1px solid rgba(128,128,128,0.2);margin-top:0.5em;padding-top:0.3em"
_BOX = "border:1px solid rgba(128,128,128,0.35);border-radius:6px;padding:0.4em 0.9em"


class Checklist:
    """The todo list, with the levels that each item's steps went at."""

    def __init__(self) -> None:
        self._levels: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def bundle(self, step: Step) -> Bundle:
        """The list as `step` has left it."""
        for levels in self._levels.values():
            levels.pop(step.number, None)
        for item in (item for section in sections(step) for item in section.items):
            self._levels[item][step.number] = step.level
        lines, rows = [], []
        for todo in step.todos:
            mark, text = _TODO_MARKS[todo["status"]], todo["content"]
            counts = Counter(self._levels[text].values())
            used = [(level, f" ×{n}" if n > 1 else "") for level, n in counts.items()]
            if text in step.skipped:
                mark, text = "⊘", tr("{item} (skipped)", item=text)
            # A console prints the list again whenever its text changes.
            names = ", ".join(level + times for level, times in used if mark == "✓")
            lines.append(f"{mark} {visible(text)}" + (f" ({names})" if names else ""))
            badges = " ".join(level_html(level) + times for level, times in used)
            rows.append(
                f'<div style="margin:0.25em 0">{mark}&ensp;{escape_html(text)}&ensp;'
                f'<span style="font-size:0.85em">{badges}</span></div>'
            )
        html = f'<div class="{NO_MATHS}" style="{_BOX}">{"".join(rows)}</div>' if rows else ""
        return {"text/html": html, "text/plain": "\n".join(lines)}


class Section(NamedTuple):
    """A step, or for a step with several pieces of code, one of them. Each has its own state and answer."""

    step: Step
    position: int
    actions: list[Action]

    @property
    def label(self) -> str:
        """Such as "3", or "3.2" for the second piece of code in step 3."""
        calls = sum(call["function"]["name"] == "run_python" for call in self.step.reply.tool_calls)
        return f"{self.step.number}.{self.position + 1}" if calls > 1 else str(self.step.number)

    @property
    def code(self) -> Action | None:
        return next((action for action in self.actions if action.tool == "run_python"), None)

    @property
    def errors(self) -> str:
        return "\n".join(action.error for action in self.actions if action.error)

    @property
    def items(self) -> list[str]:
        return (self.code.todo if self.code else self.step.todo).splitlines()

    @property
    def is_pending(self) -> bool:
        """Whether code may yet come, and with it another item."""
        reply = self.step.reply
        return not (self.code or reply.error) and len(self.step.actions) < len(reply.tool_calls)

    @property
    def question(self) -> str:
        return tr("Run the code of step {number}, above?", number=self.label)

    @property
    def state(self) -> str:
        """In words. Only code can be "done": a step with none does no item."""
        state = self.code.state if self.code else self.step.state
        return tr(_STATES[state]) if self.code or state not in ("waiting", "done") else ""

    @property
    def ending(self) -> str:
        """For plain text, which can only be added to."""
        return f"[{self.state}]" if self.code and self.code.state in ("declined", "interrupted") else ""

    def heading(self, state: str = "") -> list[str]:
        level, *why = decision_parts(self.step.reply.decision)
        subject = tr("Step {number}", number=self.label)
        if self.items and (self.code or self.step.skipped.isdisjoint(self.items)):
            subject = tr("Step {number}: {item}", number=self.label, item=" / ".join(self.items))
        replayed = tr("replayed") if self.step.reply.replayed else ""
        return [level, subject, *filter(None, [state] if self.position else [*why, replayed, state])]


def sections(step: Step) -> list[Section]:
    found = [Section(step, 0, [])]
    for action in step.actions:
        if action.tool == "run_python" and found[-1].code:
            found.append(Section(step, len(found), []))
        found[-1].actions.append(action)
    return found


def heading_bundle(section: Section, state: str, alert: str = "") -> Bundle:
    hint = score_hint(section.step.reply.decision)
    line = line_bundle(section.heading(state), alert, escape_everything, hint)
    return line | {"text/html": f'<div style="{_RULE}">{line["text/html"]}</div>'}


def opening(section: Section) -> Bundle:
    """What the model thought and said before its calls."""
    reply, blocks, lines = section.step.reply, [], []
    if reply.reasoning_zh and not section.position:
        blocks.append(fold_markdown(reply.reasoning_zh, reply.reasoning))
        lines.append(visible(reply.reasoning_zh))
    if reply.text.strip() and not section.position:
        answer = answer_bundle(reply.text)
        blocks.append(answer["text/markdown"])
        lines.append(answer["text/plain"])
    return {"text/markdown": "\n\n".join(blocks), "text/plain": "\n".join(lines)}


def section_outputs(section: Section, opened: Bundle) -> list[Output]:
    """The code ends the first output, so that the question and its answer come right below it."""
    heading = heading_bundle(section, section.state)
    blocks = [heading["text/html"], opened["text/markdown"]]
    lines = [visible(" · ".join(section.heading())), opened["text/plain"]]
    shown = []
    if (action := section.code) and action.code:
        blocks.append(fence(action.code, "python"))
        lines += [visible(action.code), section.ending]
        shown = [_printed(each.data["text/plain"]) if each.is_text else each for each in action.shown]
    if section.errors:
        shown.append(_printed(section.errors, "rgba(248,81,73,0.12)"))
    first = {"text/markdown": "\n\n".join(filter(None, blocks)), "text/plain": "\n".join(filter(None, lines))}
    return [Output(first, {}), *shown]


def _printed(text: str, background: str = "transparent") -> Output:
    style = f"background-color:{background};white-space:pre-wrap;margin:0.3em 0;padding:0.3em"
    html = f'<pre class="{NO_MATHS}" style="{style}">{escape_everything(text)}</pre>'
    return Output({"text/markdown": html, "text/plain": visible(text)}, {})


def folded(section: Section, outputs: list[Output]) -> Bundle:
    """A finished section as one line of Markdown output that opens, so that many can share an output."""
    level, subject, *_ = section.heading()
    code = one_line(section.code.code, 60) if section.code else ""
    summary = escape_everything(" · ".join(filter(None, [subject, section.state, code])))
    blocks = [_as_markdown(output.data) for output in outputs]
    blocks[0] = blocks[0].partition("\n\n")[2]  # The summary stands for the heading.
    return {
        "text/markdown": (
            f'<details><summary class="{NO_MATHS}" style="cursor:pointer;font-size:0.9em;margin:0.2em 0">'
            f"{level_html(level)} {summary}</summary>\n\n" + "\n\n".join(blocks) + "\n\n</details>"
        ),
        "text/plain": "\n".join(output.data.get("text/plain", "") for output in outputs),
    }


def _as_markdown(data: dict[str, Any]) -> str:
    """A widget or a script cannot live inside another output, and leaves its text."""
    for kind in ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"):
        if kind in data:
            encoded = base64.b64encode(data[kind].encode()).decode() if "svg" in kind else data[kind]
            return f'<img alt="figure" src="data:{kind};base64,{escape_everything(encoded.strip())}">'
    if "<table" in (html := data.get("text/html", "")) and "<script" not in html:
        # A blank line would end the HTML, and front ends look for maths before they read any.
        return f'<div class="{NO_MATHS}">{html.translate(_WITHIN_MARKDOWN)}</div>'
    return str(data.get("text/markdown") or _printed(data.get("text/plain", "")).data["text/markdown"])


def earlier_steps(folds: list[Bundle]) -> Bundle:
    """Folded sections, in a box that is folded too."""
    title = tr_plural("{n:,} earlier step", "{n:,} earlier steps", len(folds))
    summary = f'<summary class="{NO_MATHS}" style="cursor:pointer">{title}</summary>'
    inside = "\n\n".join(fold["text/markdown"] for fold in folds)
    return {
        "text/markdown": f'<details style="{_BOX};margin:0.4em 0">{summary}\n\n{inside}\n\n</details>',
        "text/plain": "\n".join(fold["text/plain"] for fold in folds),
    }


def display_run(reply: Reply) -> None:
    """Show a finished run again. What does not fit among the outputs that JupyterLab shows is folded."""
    from IPython.display import display

    checklist = Checklist()
    bundles = [checklist.bundle(step) for step in reply.steps][-1:]
    shown = [(each, section_outputs(each, opening(each))) for step in reply.steps for each in sections(step)]
    if sum(len(outputs) for _, outputs in shown) > MOST_OUTPUTS:
        bundles.append(earlier_steps([folded(*each) for each in shown[:-1]]))
        shown = shown[-1:]
    for bundle in bundles:
        display(bundle, raw=True)
    for output in (output for _, outputs in shown for output in outputs):
        display(output.data, metadata=output.metadata, raw=True)
    display(status_bundle(reply), raw=True)
