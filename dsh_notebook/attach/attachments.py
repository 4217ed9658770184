"""What is sent beside a prompt: values, files and cells, bounded and with their secrets taken out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..api.providers import Endpoint
from ..errors import Note
from ..files.content import LeftOut, in_words
from ..text.language import listed, speaking, tr, tr_plural
from ..text.plain import one_line, shorten
from . import LONGEST_ATTACHMENT
from .scrubbing import Scrubber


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


def for_model(attachments: Sequence[Attachment], endpoint: Endpoint, model: str) -> list[Attachment]:
    """With the pages of PDFs as pictures, where the model sees them."""
    sees_pictures = endpoint.sees_pictures(model)
    return [
        part for each in attachments for part in (each.for_model(sees_pictures) if each.for_model else [each])
    ]
