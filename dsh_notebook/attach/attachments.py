"""What is sent beside a prompt: values, files and cells, bounded and with keys redacted."""

import io
import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..text.files import decode, user_path
from ..text.plain import count, did_you_mean, shorten
from ..text.redact import Redactor

LONGEST_ATTACHMENT = 100_000  # characters
MOST_ATTACHMENTS = 20
_LARGEST_FILE = 50_000_000  # bytes
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


class Attachment(NamedTuple):
    label: str
    text: str
    cut: str = ""
    """What the status line says was left out."""
    image: str = ""
    """A data URL."""

    def as_text(self) -> str:
        return f'<attachment name="{self.label}">\n{self.text}\n</attachment>'


def attach_text(label: str, text: str, redact: Redactor) -> Attachment:
    text = redact(text)  # Before the cut, which could otherwise leave half a key.
    over = len(text) - LONGEST_ATTACHMENT
    return Attachment(
        label, shorten(text, LONGEST_ATTACHMENT), f"{count(over, 'character')} cut" if over > 0 else ""
    )


def attach_value(label: str, value: Any, redact: Redactor) -> Attachment:
    from .images import image_of
    from .values import describe

    if isinstance(value, os.PathLike):
        return attach_file(value, redact)
    try:
        if picture := image_of(value):
            return Attachment(label, picture.caption, image=picture.url)
        return attach_text(label, value if isinstance(value, str) else describe(value, redact), redact)
    except Exception as error:  # The value's own methods run here.
        cause = type(error).__name__
        raise InputError(
            "unreadable", f"{label} cannot be described ({cause}).", "Attach a plainer form of it."
        ) from None


def attach_file(name: str | os.PathLike[str], redact: Redactor) -> Attachment:
    path = user_path(name)
    try:
        if not path.is_file():
            raise _no_file(path)
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(
                "too-large",
                f"{name} is over {_LARGEST_FILE // 10**6} MB.",
                "Load it and attach the variable.",
            )
        content = path.read_bytes()
        if path.suffix.lower() in _IMAGE_ENDINGS:
            from .images import image_in

            picture = image_in(io.BytesIO(content))
            return Attachment(path.name, picture.caption, image=picture.url)
    except OSError as error:
        raise InputError(
            "unreadable", f"{name} cannot be read ({error.strerror or 'not an image'}).", "Check the file."
        ) from None
    text = decode(content)
    if text is None or "\0" in text:
        raise InputError(
            "unreadable", f"{name} is neither text nor an image.", "Load it and attach the variable."
        )
    return attach_text(path.name, text.replace("\r\n", "\n"), redact)


def attachments_from(attach: Any, redact: Redactor) -> list[Attachment]:
    """`attach=`: a short dict or list holds several attachments, unless it is plain numbers."""
    if attach is None:
        return []
    named: Mapping[Any, Any] = {"value": attach}
    short_list = isinstance(attach, list | tuple) and len(attach) <= MOST_ATTACHMENTS
    if isinstance(attach, dict) and len(attach) <= MOST_ATTACHMENTS:
        named = attach
    elif short_list and not any(isinstance(item, Number) for item in attach):
        named = {f"value {number}": item for number, item in enumerate(attach, 1)}
    return [attach_value(redact(str(label)), value, redact) for label, value in named.items()]


def _no_file(path: Path) -> InputError:
    if path.is_dir():
        return InputError("bad-value", f"{path} is a folder.", "Name a file in it.")
    siblings = [str(each) for each in path.parent.iterdir()] if path.parent.is_dir() else []
    next_step = did_you_mean(str(path), siblings, "Check the path.")
    return InputError("not-found", f"There is no file {path}.", next_step)
