"""Values, files and images as attachments. The libraries that read them are imported on use."""

import os
import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

from ..errors import InputError
from ..files.disk import format_of, read_bytes, reading
from ..text.files import user_path
from ..text.language import speaking, tr
from ..text.redact import Redactor
from .attachments import Attachment, attach_scrubbed
from .scrubbing import Scrubber

MOST_ATTACHMENTS = 20
_LARGEST_FILE = 50_000_000  # bytes
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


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
