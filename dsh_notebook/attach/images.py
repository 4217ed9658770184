"""Figures and images as data URLs of a bounded size, made in bounded memory."""

import base64
import io
import sys
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import InputError
from ..text.language import tr

_LONGEST_SIDE = 1600  # pixels; the model reads an image as at most 1,024 tokens
_LARGEST_PNG = 400_000  # bytes
_LARGEST_DECODED = 200_000_000  # bytes
_WIDEST = 65_535  # pixels
_STRIP = 32  # rows of the shrunk image that are made at a time
_MOST_AXES = 1000


class EncodedImage(NamedTuple):
    url: str
    caption: str


def is_instance(value: Any, module: str, name: str) -> bool:
    """Like isinstance, without importing a library that the user has not."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def is_pyplot(value: Any) -> bool:
    return value is not None and value is sys.modules.get("matplotlib.pyplot")


def image_of(value: Any, label: str) -> EncodedImage | None:
    """The picture that a value stands for, if it stands for one."""
    if is_pyplot(value):
        if not value.get_fignums():
            raise _nothing_drawn(label)
        value = value.gcf()
    if figure := _figure_of(value):
        return _drawn(figure, label)
    if is_instance(value, "IPython.core.display", "Image") and isinstance(value.data, bytes):
        return image_in(value.data, label)
    return _encode(value, _strips(value)) if is_instance(value, "PIL.Image", "Image") else None


def image_in(content: bytes, name: str) -> EncodedImage:
    from PIL import Image

    too_large = InputError(
        "too-large", tr("{name} has too many pixels.", name=name), tr("Scale it down, and attach that.")
    )
    try:
        # The warning is about memory, which is bounded here.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content))
        size = image.size
        image.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))  # A JPEG can be decoded at a fraction of its size.
        if max(size) > _WIDEST:
            raise too_large
        if _shrinkage(image) > 1 and _is_plain_png(image):
            return _encode(image, _png_strips(image, content))
        if image.width * image.height * (1 if image.mode in ("1", "L", "P") else 4) > _LARGEST_DECODED:
            raise too_large
        image.load()
        return _encode(image, _strips(image), size if image.format == "JPEG" else None)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, zlib.error):  # Pillow calls a broken chunk a syntax error.
        raise InputError(
            "unreadable", tr("{name} is not an image, or is damaged.", name=name), tr("Check the file.")
        ) from None


def _figure_of(value: Any) -> Any:
    """The one figure behind an axes, a line or a seaborn grid, or behind all that `subplots` returned."""
    if is_instance(value, "matplotlib.artist", "Artist") or is_instance(
        value, "seaborn.axisgrid", "_BaseGrid"
    ):
        return value.figure and value.figure.figure  # The second step leads out of a subfigure.
    if is_instance(value, "numpy", "ndarray") and value.dtype == object and value.size <= _MOST_AXES:
        value = list(value.flat)
    if not isinstance(value, list | tuple | dict) or not 0 < len(value) <= _MOST_AXES:
        return None
    parts = value.values() if isinstance(value, dict) else value
    figures = {None if isinstance(part, list | tuple | dict) else _figure_of(part) for part in parts}
    return figures.pop() if len(figures) == 1 else None


def _nothing_drawn(label: str) -> InputError:
    return InputError(
        "not-found",
        tr("Nothing is drawn in {name}.", name=label),
        tr("Draw the figure first, or attach the last cell with --outputs 1."),
    )


def _drawn(figure: Any, label: str) -> EncodedImage:
    """As a notebook draws it: widened to take in long labels and a legend outside the axes."""
    if figure.get_children() == [figure.patch]:
        raise _nothing_drawn(label)
    drawn = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The user saw these when the notebook drew it.
        inches = max(*figure.get_tightbbox().size, *figure.get_size_inches())
        figure.savefig(drawn, format="png", bbox_inches="tight", dpi=max(1, min(110, _LONGEST_SIDE / inches)))
    return image_in(drawn.getvalue(), label)


def _shrinkage(image: Any) -> int:
    return max(1, int(max(image.size)) // _LONGEST_SIDE)


def _strips(image: Any) -> Iterator[Any]:
    rows = _STRIP * _shrinkage(image)
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def _is_plain_png(image: Any) -> bool:
    """Whether it has a byte for each channel, and its rows in order."""
    plain = image.format == "PNG" and not image.info.keys() & {"interlace", "transparency"}
    return plain and image.mode in ("L", "LA", "RGB", "RGBA") and image.tile[0][3] == image.mode


def _png_strips(image: Any, content: bytes) -> Iterator[Any]:
    """Pillow decodes a PNG only whole, and a file of 500 kB can come to 600 MB."""
    from PIL import Image

    compressed, position = bytearray(), len(b"\x89PNG\r\n\x1a\n")
    while position < len(content):  # A chunk is a length, a type, its data and a checksum.
        end = position + 8 + int.from_bytes(content[position : position + 4])
        if content[position + 4 : position + 8] == b"IDAT":
            compressed += content[position + 8 : end]
        position = end + 4
    inflater, pending = zlib.decompressobj(), bytes(compressed)
    above = bytes(image.width * len(image.getbands()))
    step = _STRIP * _shrinkage(image)
    for top in range(0, image.height, step):
        rows = min(step, image.height - top)
        filtered = inflater.decompress(pending, rows * (1 + len(above)))
        pending = inflater.unconsumed_tail
        # A row is stored as its difference from the one above, so that one goes first, unfiltered.
        data = zlib.compress(b"\0" + above + filtered, 0)
        if len(filtered) < rows * (1 + len(above)):
            raise OSError("The image is cut short.")
        strip = Image.frombytes(image.mode, (image.width, rows + 1), data, "zip", image.mode)
        above = strip.crop((0, rows, image.width, rows + 1)).tobytes()
        yield strip.crop((0, 1, image.width, rows + 1))


def _stretched(values: Any) -> Any:
    """Pillow would clip a 16-bit or floating-point image to white."""
    least, most = values.getextrema()
    scale = 255 / (most - least or 1)
    return values.point(lambda value: (value - least) * scale).convert("L").convert("RGBA")


def _encode(image: Any, strips: Iterator[Any], size: tuple[int, int] | None = None) -> EncodedImage:
    """Drawn afresh from its pixels, which also leaves out metadata such as a photo's location."""
    from PIL import Image, ImageOps

    over_8_bits, factor = image.mode.startswith(("I", "F")), _shrinkage(image)
    small = Image.new("F" if over_8_bits else "RGBA", (-(-image.width // factor), -(-image.height // factor)))
    for number, strip in enumerate(strips):
        small.paste(strip.convert(small.mode).reduce(factor), (0, number * _STRIP))
    if over_8_bits:
        small = _stretched(small)
    small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small.info["exif"] = image.info.get("exif", b"")
    ImageOps.exif_transpose(small, in_place=True)
    small.info.clear()
    kind, encoded = "png", io.BytesIO()
    small.save(encoded, format=kind)
    if encoded.tell() > _LARGEST_PNG and small.getchannel("A").getextrema() == (255, 255):  # An opaque photo.
        kind, encoded = "jpeg", io.BytesIO()
        small.convert("RGB").save(encoded, format=kind, quality=85)
    width, height = size or image.size
    caption = f"The attached image, {width} x {height} pixels"
    if max(width, height) > _LONGEST_SIDE:
        caption += f", scaled down to {small.width} x {small.height}"
    if over_8_bits:
        caption += ", its range of values stretched over 8 bits"
    return EncodedImage(
        f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}", f"{caption}."
    )
