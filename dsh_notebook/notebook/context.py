"""What a cell's flags attach: expressions, files, earlier cells with their outputs, and the last failure."""

import base64
import io
import os
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

from ..attach import LONGEST_ATTACHMENT
from ..attach.attachments import Attachment, attach_scrubbed
from ..attach.images import is_pyplot
from ..attach.scrubbing import Scrubber
from ..attach.shown import as_on_screen, bundle_text, longest_output
from ..attach.sources import attach_file, attach_image, attach_value
from ..chat.reply import Output
from ..errors import InputError, Note
from ..text.files import user_path
from ..text.language import listed, tr
from ..text.plain import did_you_mean, one_line, shorten
from ..text.redact import Redactor
from .cell_log import CellLog, CellRun, Failure
from .flags import Line
from .recording import LONGEST_OUTPUT, picture

_MOST_PICTURES = 8


def gather(
    flags: Line, namespace: dict[str, Any], log: CellLog, failure: Failure | None, redact: Redactor
) -> list[Attachment]:
    attachments = [
        _expression(source, namespace, log, redact) for source in dict.fromkeys(flags.all("--var"))
    ]
    attachments += [_file(path, flags.prompt, redact) for path in dict.fromkeys(flags.all("--file"))]
    code, shown = flags.get("--cells", 0), flags.get("--outputs", 0)
    if code or shown:
        runs = log.cells_to_attach(max(code, shown))
        if not runs:
            raise InputError(
                "not-found", tr("No cell has run yet, so there is none to attach."), tr("Run one first.")
            )
        attachments += _cells(runs, shown, Scrubber(redact))
    if failure:
        attachments += _failure(failure, Scrubber(redact))
    return attachments


def _file(path: str, prompt: str, redact: Redactor) -> Attachment:
    if prompt and not os.path.exists(user_path(path)):  # noqa: PTH110 (Path.exists raises on a long name)
        advice = tr("Check the path, and put quotes around it if it has spaces.")
        raise InputError("not-found", tr("There is no file {path}.", path=path), advice)
    return attach_file(path, redact)


def _expression(source: str, namespace: dict[str, Any], log: CellLog, redact: Redactor) -> Attachment:
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            value = eval(source, namespace)
    except Exception as error:
        raise _bad_expression(source, error, namespace, Scrubber(redact)) from None
    if value is None and printed.getvalue():  # Such as df.info().
        scrub = Scrubber(redact)
        return attach_scrubbed(scrub(source), as_on_screen(printed.getvalue(), scrub), scrub)
    # A notebook closes each figure once it is shown.
    if is_pyplot(value) and not value.get_fignums() and (drawn := _drawn(log.cells())):
        return attach_image(source, base64.b64decode(picture(drawn[-1])))
    return attach_value(source, value, redact)


def _bad_expression(source: str, error: Exception, namespace: dict[str, Any], scrub: Scrubber) -> InputError:
    source = one_line(scrub(source), 80)
    if isinstance(error, SyntaxError):
        return InputError(
            "bad-value",
            tr("-v takes a Python expression, and {source} is not one.", source=source),
            tr("Put a space before the prompt, and quotes around an expression that has spaces."),
        )
    if isinstance(error, NameError) and error.name:
        names = [name for name in namespace if not name.startswith("_")]
        next_step = did_you_mean(error.name, names, tr("Run the cell that makes it."))
        return InputError("not-found", tr("There is no variable {name}.", name=error.name), next_step)
    next_step = tr("Try it in a cell.")
    if isinstance(error, AttributeError) and error.name:
        names = [name for name in dir(error.obj) if not name.startswith("_")]
        cause = tr("There is no attribute {name} in {source}.", name=error.name, source=source)
        return InputError("not-found", cause, did_you_mean(error.name, names, next_step))
    words = one_line(f"{type(error).__name__}: {as_on_screen(str(error), scrub)}", 200).rstrip(".: ")
    return InputError("bad-value", tr("{source} raised {error}.", source=source, error=words), next_step)


def _drawn(runs: Sequence[CellRun]) -> list[Output]:
    return [each for run in runs if run.outputs for each in run.outputs.displays if picture(each)]


def _cells(runs: Sequence[CellRun], shown: int, scrub: Scrubber) -> list[Attachment]:
    """The cells as one text, the last `shown` of them with their outputs, and then the pictures."""
    with_outputs = runs[max(0, len(runs) - shown) :]
    drawn = _drawn(with_outputs)
    numbers = listed(f"[{run.number}]" for run in runs)
    title = tr("outputs of {cells}", cells=numbers) if shown else tr("code of {cells}", cells=numbers)
    pictures: dict[int, Attachment] = {}
    for output in drawn[-_MOST_PICTURES:]:
        with suppress(InputError, ValueError):  # The text says that it is left out.
            label = f"picture {len(pictures) + 1}"
            pictures[id(output)] = attach_image(label, base64.b64decode(picture(output)), title)
    parts = [f"# %%\n{scrub(run.source)}" for run in runs]
    outputs = [_outputs(run, pictures, scrub) for run in with_outputs]
    room = LONGEST_ATTACHMENT - sum(map(len, parts))
    longest = min(LONGEST_OUTPUT, longest_output([text for text, _ in outputs], room))
    for position, (text, left_out) in enumerate(outputs, len(runs) - len(outputs)):
        parts[position] += f"\n# Output:\n{shorten(text, longest, left_out)}"
    partial = (
        len(pictures) < len(drawn)
        or any(len(text) > longest for text, _ in outputs)
        or any(run.outputs and run.outputs.dropped for run in with_outputs)
    )
    cells = attach_scrubbed("recent cells", "\n\n".join(parts), scrub, title, partial)
    if missed := listed(f"[{run.number}]" for run in with_outputs if not run.whole):
        cause = tr("What {cells} printed or drew was not recorded.", cells=missed)
        cells = cells._replace(notes=(*cells.notes, Note("not-recorded", cause, tr("Run that code again."))))
    return [cells, *pictures.values()]


def _outputs(run: CellRun, pictures: dict[int, Attachment], scrub: Scrubber) -> tuple[str, int]:
    """What a cell showed, and how many characters were dropped from it as it was recorded."""

    def words(output: Output) -> str:
        if attached := pictures.get(id(output)):
            return f"[{attached.label}, which is attached]"
        return "[a picture, left out]" if picture(output) else bundle_text(output.data, scrub)

    outputs = [*run.outputs.items, run.outputs.warnings.as_output()] if run.outputs else []
    lines = [*map(words, outputs), as_on_screen(run.traceback, scrub)]
    if run.outputs and run.outputs.dropped:
        lines.insert(len(run.outputs.items) // 2, f"[... {run.outputs.dropped:,} outputs cut ...]")
    if not run.whole:
        lines.append("[What it printed or drew was not recorded.]")
    return "\n".join(filter(None, lines)) or "[none]", sum(output.left_out for output in outputs)


def _failure(failure: Failure, scrub: Scrubber) -> list[Attachment]:
    def attach(label: str, text: str, title: str) -> Attachment:
        attachment = attach_scrubbed(label, text, scrub, title)
        scrub.count = 0
        return attachment

    attachments = [
        attach("failed cell", scrub(failure.source), tr("the failed cell")),
        attach("traceback", scrub.printed(failure.traceback), tr("its traceback")),
    ]
    for name, frame in failure.frames.items():
        from ..attach.tables import describe_schema

        title = tr("the columns of {name}", name=name)
        attachments.append(attach(f"columns of {name}", describe_schema(frame, scrub), title))
    return attachments
