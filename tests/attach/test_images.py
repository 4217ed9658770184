import base64
import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from IPython.core.pylabtools import print_figure
from matplotlib.figure import Figure
from PIL import Image

from dsh_notebook.attach.sources import attach_file, attach_value
from dsh_notebook.errors import InputError
from dsh_notebook.text.redact import Redactor


def picture(value):
    url = attach_value("fig", value, Redactor()).image
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_a_figure_is_framed_as_the_notebook_frames_it():
    figure = Figure()
    axes = figure.subplots()
    axes.barh(["a very long label that runs off the left of the figure"], [1], label="outside")
    axes.legend(loc="upper left", bbox_to_anchor=(1.2, 1))
    sent, shown = picture(figure), Image.open(io.BytesIO(print_figure(figure)))
    assert sent.width / sent.height == pytest.approx(shown.width / shown.height, rel=0.02)
    assert sent.width / sent.height > 2


def test_whatever_belongs_to_one_figure_sends_it():
    figure = Figure(figsize=(2, 2))
    axes = figure.subfigures().subplots(1, 2)
    lines = axes[0].plot([1, 2])
    whole = picture(figure).tobytes()
    for value in (axes, axes[0], lines, (figure, axes), {"left": axes[0]}):
        assert picture(value).tobytes() == whole


def test_an_empty_figure_is_refused():
    with pytest.raises(InputError) as caught:
        picture(Figure())
    assert caught.value.kind == "not-found"


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_png_read_in_strips_is_the_same_picture(mode):
    noise = np.random.default_rng(0).integers(9, size=(150, 3301, 4), dtype=np.uint8)
    image = Image.fromarray(noise.cumsum(axis=0, dtype=np.uint8)).convert(mode)
    image.save("wide.png")
    assert picture(Path("wide.png")).tobytes() == picture(image).tobytes()


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4000, 2000)).save("photo.jpg", exif=exif)
    sent = picture(Path("photo.jpg"))
    assert sent.size == (800, 1600) and not sent.getexif()


def white_png(side, rows=None, depth=8):
    """Made row by row, so that the test itself stays small."""
    packer, row = zlib.compressobj(1), b"\0" + b"\xff" * (side * 3 * depth // 8)
    data = b"".join(packer.compress(row) for _ in range(rows or side)) + packer.flush()
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, depth, 2, 0, 0, 0), b"IDAT" + data, b"IEND"]
    packed = (struct.pack(f">I{len(each)}sI", len(each) - 4, each, zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_png_of_12000_pixels_a_side_takes_little_memory():
    Path("huge.png").write_bytes(white_png(12_000))
    script = f"""import sys; sys.path[:] = {sys.path}
from dsh_notebook.attach.sources import attach_file, Redactor
assert "scaled down to 1600 x 1600" in attach_file("huge.png", Redactor()).text
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    assert int(subprocess.check_output([sys.executable, "-W", "error", "-c", script])) < 200_000  # kB


@pytest.mark.parametrize(
    ("side", "depth", "kind"), [(12_000, 16, "too-large"), (20_000, 8, "too-large"), (4000, 8, "unreadable")]
)
def test_a_png_that_is_too_large_or_cut_short_is_refused(side, depth, kind):
    Path("bad.png").write_bytes(white_png(side, rows=9, depth=depth))
    with pytest.raises(InputError) as caught:
        attach_file("bad.png", Redactor())
    assert caught.value.kind == kind
