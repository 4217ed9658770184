"""What is sent beside a prompt: values, files and cells, bounded and with their secrets taken out."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, Note
from ..text.files import decode, user_path
from ..text.language import listed, speaking, tr, tr_plural
from ..text.plain import did_you_mean, one_line, shorten
from ..text.redact import Redactor
from . import LONGEST_ATTACHMENT
from .scrubbing import Scrubber

MOST_ATTACHMENTS = 20
_LARGEST_FILE = 50_000_000  # bytes
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


class Attachment(NamedTuple):
    label: str
    text: str
    image: str = ""
    """A data URL."""
    notes: tuple[Note, ...] = ()
    """What was cut or redacted."""
    title: str = ""
    """Its name on the status line, where that is not `label`. It is never sent."""

    def as_text(self) -> str:
        name = self.label.replace('"', "'")
        return f'<attachment name="{name}">\n{self.text}\n</attachment>'


def attachment_notes(attachments: Sequence[Attachment]) -> list[Note]:
    """For the status line: what was attached, and then what was cut or redacted."""
    if not attachments:
        return []
    names = listed(dict.fromkeys(one_line(each.title or each.label, 60) for each in attachments))
    attached = Note("attached", tr("attached: {names}", names=names))
    return [attached, *(note for each in attachments for note in each.notes)]


def attach_scrubbed(
    label: str, text: str, scrub: Scrubber, title: str = "", partial: bool = False
) -> Attachment:
    """Text that has been through `scrub`. That comes before the cut, which could leave half a key."""
    name, over, notes = one_line(title or label, 60), len(text) - LONGEST_ATTACHMENT, []
    if over > 0:
        cut = tr_plural("{name}: {n:,} character cut", "{name}: {n:,} characters cut", over, name=name)
        notes.append(Note("cut", cut))
    elif partial:
        notes.append(Note("cut", tr("{name}: sent in part", name=name)))
    if scrub.count:
        notes.append(Note("redacted", tr("{name}: secrets redacted", name=name)))
    return Attachment(label, shorten(text, LONGEST_ATTACHMENT), notes=tuple(notes), title=title)


def attach_value(label: str, value: Any, redact: Redactor) -> Attachment:
    from .images import image_of
    from .values import CUT_REPR, describe

    if isinstance(value, os.PathLike):
        return attach_file(value, redact)
    scrub = Scrubber(redact)
    # In `config.password` and `os.environ["API_KEY"]`, the last name is the value's own.
    own_name, label = ["", *re.findall(r"\w+", label)][-1], scrub(label)
    try:
        if picture := image_of(value, label):
            return Attachment(label, picture.caption, picture.url)
        if isinstance(value, str | bytes | int | list | tuple | set) and scrub.holds_secret(own_name, value):
            return attach_scrubbed(label, scrub.hide(), scrub)
        with speaking("en"):  # Our own objects describe themselves, and the request must not change.
            text = scrub.printed(value) if isinstance(value, str) else describe(value, scrub)
        return attach_scrubbed(label, text, scrub, partial=text.endswith(CUT_REPR))
    except InputError:
        raise
    except Exception as error:  # The value's own methods run here.
        raise InputError(
            "unreadable",
            tr("{name} cannot be described ({error}).", name=label, error=type(error).__name__),
            tr("Attach a plainer form of it."),
        ) from None


def attach_file(name: str | os.PathLike[str], redact: Redactor) -> Attachment:
    from .documents import READERS, folder_listing, read_document

    path, scrub = user_path(name), Scrubber(redact)
    label, ending = scrub(path.name or str(path)), path.suffix.lower()
    try:
        if path.is_dir():
            listing = folder_listing(path)
            return attach_scrubbed(label, scrub(listing.text), scrub, partial=listing.partial)
        content = _content(path)
    except OSError as error:
        raise InputError(
            "unreadable",
            tr("{name} cannot be read ({error}).", name=name, error=error.strerror),
            tr("Check the file."),
        ) from None
    if ending in _IMAGE_ENDINGS:
        return attach_image(label, content)
    if ending in READERS:
        document = read_document(label, content, READERS[ending], scrub)
        return attach_scrubbed(label, document.text, scrub, partial=document.partial)
    text = decode(content)
    if text is None or "\0" in text:
        raise InputError(
            "unreadable",
            tr("{name} is not text, an image, or one of {endings}.", name=name, endings=listed(READERS)),
            tr("Save it as one of those, or load it and attach the variable."),
        )
    text = re.sub("\r\n?", "\n", text)
    return attach_scrubbed(label, scrub.printed(text), scrub)


def attach_image(label: str, content: bytes, title: str = "") -> Attachment:
    from .images import image_in

    picture = image_in(content, title or label)
    return Attachment(label, picture.caption, picture.url, title=title)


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
    return [attach_value(str(label), value, redact) for label, value in named.items()]


def _content(path: Path) -> bytes:
    if not path.is_file():
        siblings = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        next_step = did_you_mean(path.name, sorted(siblings), tr("Check the path."))
        raise InputError("not-found", tr("There is no file {path}.", path=path), next_step)
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(
            "too-large",
            tr("{name} is over {size} MB.", name=path, size=_LARGEST_FILE // 10**6),
            tr("Load it and attach the variable."),
        )
    return path.read_bytes()
