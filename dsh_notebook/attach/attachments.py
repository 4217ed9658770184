"""What is sent beside a prompt: values, files and cells, bounded and with their secrets taken out."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

from ..api.providers import TEXT_ONLY_MODELS, Endpoint
from ..errors import InputError, Note
from ..files.content import LeftOut, in_words
from ..files.disk import format_of, read_bytes, reading
from ..text.files import user_path
from ..text.language import listed, speaking, tr, tr_plural
from ..text.plain import one_line, shorten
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
    for_model: "Callable[[bool], list[Attachment]] | None" = None
    """What goes in place of a PDF, given whether the model sees pictures."""

    def as_text(self) -> str:
        name = self.label.replace('"', "'")
        return f'<attachment name="{name}">\n{self.text}\n</attachment>'

    def without(self, left_out: LeftOut) -> "Attachment":
        """With the model and the user both told what is missing."""
        if not left_out.total():
            return self
        told = tr("{name}: without {things}", name=one_line(self.label, 60), things=in_words(left_out))
        with speaking("en"):  # The request must not change with the language.
            text = f"{self.text}\n\n[Left out of this file: {in_words(left_out)}.]"
        return self._replace(text=text, notes=(*self.notes, Note("left-out", told)))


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
    text = scrub.again(text)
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
    from .shown import plain_text
    from .values import CUT_REPR, describe

    if isinstance(value, os.PathLike):
        return attach_file(value, redact)
    scrub = Scrubber(redact)
    # In `config.password` and `os.environ["API_KEY"]`, the last name is the value's own.
    own_name, label = ["", *re.findall(r"\w+", label)][-1], scrub(label)
    try:
        if picture := image_of(value, label):
            return Attachment(label, picture.caption, picture.url)
        is_plain = isinstance(value, str | bytes | int | list | tuple | set | dict)
        if is_plain and scrub.holds_secret(own_name, value):
            return attach_scrubbed(label, scrub.hide(), scrub)
        with speaking("en"):  # Our own objects describe themselves, and the request must not change.
            text = plain_text(value, scrub) if isinstance(value, str) else describe(value, scrub)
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
    from .documents import READERS, folder_listing, text_file

    path, scrub = user_path(name), Scrubber(redact)
    label, ending = scrub(path.name or str(path)), format_of(path)
    with reading(label):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
            return folder_listing(path, label, scrub)
        if ending in _IMAGE_ENDINGS:
            return attach_image(label, read_bytes(path, _LARGEST_FILE))
        return READERS.get(ending, text_file)(read_bytes(path, _LARGEST_FILE), label, scrub)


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


def for_model(attachments: Sequence[Attachment], endpoint: Endpoint, model: str) -> list[Attachment]:
    """With the pages of PDFs as pictures, where that is known to work. Other servers may refuse them."""
    sees_pictures = endpoint.provider.name == "deepseek" and model not in TEXT_ONLY_MODELS
    return [
        part for each in attachments for part in (each.for_model(sees_pictures) if each.for_model else [each])
    ]
