"""An agent's run as display bundles: its checklist and its steps."""

from ..chat.reply import Action, Reply, Step
from ..text.plain import NO_MATHS, escape_everything, escape_html, fence, visible
from .bundles import Bundle, answer_bundle, fold_markdown, level_html, line_bundle, status_bundle
from .status import decision_parts, score_hint

_TODO_MARKS = {"completed": "✓", "in_progress": "▶", "pending": "○"}


def checklist_bundle(steps: list[Step]) -> Bundle:
    """The todo list, with the levels that each item's steps went at."""
    lines, rows = [], []
    for todo in steps[-1].todos:
        mark = _TODO_MARKS[todo["status"]]
        levels = [step.level for step in steps if todo["content"] in step.todo.split("\n")]
        lines.append(f"{mark} {visible(todo['content'])}" + (f" ({', '.join(levels)})" if levels else ""))
        badges = f'<span style="font-size:0.85em">{" ".join(map(level_html, levels))}</span>'
        rows.append(
            f'<div style="margin:0.25em 0">{mark}&ensp;{escape_html(todo["content"])}&ensp;{badges}</div>'
        )
    box = "border:1px solid rgba(128,128,128,0.35);border-radius:6px;padding:0.4em 0.9em"
    html = f'<div class="{NO_MATHS}" style="{box}">{"".join(rows)}</div>' if rows else ""
    return {"text/html": html, "text/plain": "\n".join(lines)}


def step_heading(step: Step, state: str) -> list[str]:
    level, *why = decision_parts(step.reply.decision)
    subject = f"Step {step.number}" + (f": {' / '.join(step.todo.splitlines())}" if step.todo else "")
    return [level, subject, *why, *(["replayed"] if step.reply.replayed else []), state]


def step_bundle(step: Step) -> Bundle:
    """A whole step in one output, because JupyterLab hides a cell's outputs after the fiftieth."""
    reply = step.reply
    heading = line_bundle(
        step_heading(step, step.state), escape=escape_everything, hint=score_hint(reply.decision)
    )
    blocks, lines = [heading["text/html"]], [heading["text/plain"]]
    if reply.reasoning_zh:
        blocks.append(fold_markdown(reply.reasoning_zh, reply.reasoning))
        lines.append(visible(reply.reasoning_zh))
    if reply.text.strip():
        answer = answer_bundle(reply.text)
        blocks.append(answer["text/markdown"])
        lines.append(answer["text/plain"])
    for action in step.actions:
        blocks += _action_blocks(action)
        lines += action_lines(action)
    return {"text/markdown": "\n\n".join(blocks), "text/plain": "\n".join(lines)}


def action_lines(action: Action) -> list[str]:
    return [visible(text) for text in (action.code, _shown_output(action)) if text]


def _shown_output(action: Action) -> str:
    return action.output if action.code or action.state == "failed" else ""


def _action_blocks(action: Action) -> list[str]:
    blocks = [fence(action.code, "python")] if action.code else []
    if output := _shown_output(action):
        colour = "rgba(248,81,73,0.12)" if action.state == "failed" else "transparent"
        style = f"background-color:{colour};white-space:pre-wrap;padding:0.3em 0.6em"
        blocks.append(f'<pre class="{NO_MATHS}" style="{style}">{escape_everything(output)}</pre>')
    return blocks + [f'<img alt="figure" src="data:image/png;base64,{png}">' for png in action.figures]


def display_run(reply: Reply) -> None:
    from IPython.display import display

    for bundle in [checklist_bundle(reply.steps), *map(step_bundle, reply.steps), status_bundle(reply)]:
        display(bundle, raw=True)
