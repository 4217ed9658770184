"""Figures and images as data URLs of a bounded size."""

import base64
import io
import sys
from typing import Any, NamedTuple

_LONGEST_SIDE = 1600  # pixels; the model reads an image as at most 1,024 tokens
_LARGEST_PNG = 400_000  # bytes


class Picture(NamedTuple):
    url: str
    caption: str


def is_instance(value: Any, module: str, name: str) -> bool:
    """Like isinstance, without importing a library that the user has not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def image_of(value: Any) -> Picture | None:
    if is_instance(value, "matplotlib.axes", "Axes") or is_instance(value, "seaborn.axisgrid", "_BaseGrid"):
        value = value.figure
    if is_instance(value, "matplotlib.figure", "Figure"):
        drawn = io.BytesIO()
        value.savefig(drawn, format="png", dpi=min(110, _LONGEST_SIDE / max(value.get_size_inches())))
        return image_in(drawn)
    if is_instance(value, "IPython.core.display", "Image") and isinstance(value.data, bytes):
        return image_in(io.BytesIO(value.data))
    return _encode(value) if is_instance(value, "PIL.Image", "Image") else None


def image_in(file: io.BytesIO) -> Picture:
    from PIL import Image

    try:
        with Image.open(file) as image:
            return _encode(image)
    except Image.DecompressionBombError as error:
        raise OSError(0, "too many pixels") from error


def _stretched(image: Any) -> Any:
    """Pillow would clip a 16-bit or floating-point image to white."""
    values = image.convert("F")
    least, most = values.getextrema()
    scale = 255 / (most - least or 1)
    return values.point(lambda value: (value - least) * scale).convert("L")


def _encode(image: Any) -> Picture:
    """Drawn afresh from its pixels, which also leaves out metadata such as a photo's location."""
    from PIL import ImageOps

    over_8_bits = image.mode.startswith(("I", "F"))
    small = ImageOps.exif_transpose(_stretched(image) if over_8_bits else image).convert("RGBA")
    small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small.info.clear()
    kind, encoded = "png", io.BytesIO()
    small.save(encoded, format=kind)
    if encoded.tell() > _LARGEST_PNG and small.getchannel("A").getextrema() == (255, 255):  # An opaque photo.
        kind, encoded = "jpeg", io.BytesIO()
        small.convert("RGB").save(encoded, format=kind, quality=85)
    scaled = f", scaled down to {small.width} x {small.height}" if max(image.size) > _LONGEST_SIDE else ""
    if over_8_bits:
        scaled += ", its range of values stretched over 8 bits"
    return Picture(
        f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}",
        f"The attached image, {image.width} x {image.height} pixels{scaled}.",
    )
