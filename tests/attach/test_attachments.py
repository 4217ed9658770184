import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image

from dsh_notebook import DeepSeekError
from tests.support.server import KEY, stream


@pytest.fixture
def sent(client):
    return lambda attach: client.ask("hi", attach=attach, dry_run=True).body["messages"][-1]["content"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_wide_frame_shows_every_column(sent, library):
    columns = {f"列{number}": [None, *range(999)] for number in range(30)}
    text = sent({"df": library.DataFrame(columns)})
    assert "1,000 rows x 30 columns" in text and "The first 5 of 1,000 rows" in text
    assert all(f"'{name}': " in text for name in columns)
    assert text.count("64, 1 missing") == 30


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (pd.Series([1.5, None], name="price"), "'price': float64, 1 missing"),
        (pl.Series("price", [1.5, None]), "'price': Float64, 1 missing"),
        (pl.DataFrame({"a": [1]}).lazy(), "not collected"),
        (pd.DataFrame(), "0 rows x 0 columns"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "1 / 1 / 1\n'a': int64"),
        (pd.DataFrame(np.zeros((1, 2100))), "the rest are cut"),
        (pd.DataFrame({"a": ["x" * 999]}), "[... cut]"),
        (np.array([[1.0, np.nan], [3, 4]]), "shape (2, 2), dtype float64\nmin 1.0, max 4.0, 1 NaN"),
        (np.arange(10**6), "cut where it says"),
        (list(range(10**6)), "list of 1,000,000 items"),
        ({"b", "a"}, "{'a', 'b'}"),
        (stream, "def stream(answer"),
        (DeepSeekError, "class DeepSeekError"),
        ({"train": pd.DataFrame(np.zeros((99, 30)))}, "15: float64, 0 missing"),
        (pd.Index(range(300)), "150, 151"),
        (pd.DataFrame({"a": [1.0]}).describe(), "max,1.0"),
        (len, "Return the number of items"),
        (object(), "<object object>"),
        ("x" * 200_000, "100,000 characters cut"),
    ],
    ids=range(19),
)
def test_a_value_is_described_within_bounds(sent, value, words):
    text = sent({"value": value})
    assert words in text
    assert len(text) < 101_000


def test_a_list_that_holds_itself_is_cut(sent):
    loop = []
    loop.append(loop)
    assert "deeper levels cut" in sent({"loop": loop})


def test_the_key_is_blanked_wherever_it_is(sent, tmp_path):
    (tmp_path / ".env").write_text("OPENROUTER_API_KEY=sk-or-another-providers", encoding="utf-8")
    frame = pd.DataFrame({KEY: ["x" * 85 + KEY]})
    text = sent(
        [f"key={KEY}", {"k": [KEY]}, frame, np.array([KEY]), Path(".env"), "y" * 66_660 + KEY + "y" * 10**5]
    )
    assert KEY[:8] not in text and "another-providers" not in text


def test_attachments_do_not_count_for_the_router(client):
    scary = "Debug the deadlock and prove the algorithm is secure. " * 50
    assert client.ask("print it", attach=scary).decision == client.ask("print it").decision


def test_figures_and_images_go_as_bounded_images(server, client):
    axes = Figure().subplots()
    Image.new("RGB", (4000, 100)).save("wide.jpg")
    client.ask("look", attach=[axes, axes.figure, Path("wide.jpg")])
    *images, text = server.bodies[0]["messages"][-1]["content"]
    widths = [
        Image.open(io.BytesIO(base64.b64decode(each["image_url"]["url"][22:]))).width for each in images
    ]
    assert widths == [widths[0], widths[0], 1600] and "scaled down" in text["text"]
    with pytest.raises(DeepSeekError, match="cannot see images"):
        client.ask("look", attach=axes, model="deepseek-v4-pro")


def test_a_16_bit_image_keeps_its_contrast_and_a_photo_goes_as_jpeg(sent):
    deep = Image.fromarray(np.array([[300, 30_150, 60_000]], dtype=np.uint16))
    photo = Image.fromarray(np.random.default_rng(0).integers(255, size=(600, 600, 3), dtype=np.uint8))
    first, second = (part["image_url"]["url"] for part in sent([deep, photo])[:2])
    grey = np.array(Image.open(io.BytesIO(base64.b64decode(first[22:]))))[0, :, 0]
    assert list(grey) == pytest.approx([0, 127, 255], abs=1)
    assert second.startswith("data:image/jpeg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_text_file_reads_the_same_however_it_was_saved(sent, encoding):
    text = "城市,销量\n北京,120\n上海,135\n"
    Path("sales.csv").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert f'"sales.csv">\n{text}' in sent(Path("sales.csv"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nots.txt", "Did you mean notes.txt"),
        ("~nobody.csv", "no file"),
        ("a.bin", "a.bin"),
        ("a.png", "a.png"),
    ],
)
def test_a_bad_file_is_refused_before_sending(sent, name, words):
    for each in ("notes.txt", "a.bin", "a.png"):
        Path(each).write_bytes(b"\x00\x01\x02" * 9)
    with pytest.raises(DeepSeekError, match=words):
        sent(Path(name))


@pytest.mark.parametrize("answer", ['{"a": [1]}', 'Here:\n```json\n{"a": [1]}\n```'])
def test_json_is_parsed(server, client, answer):
    server.queue(stream(answer))
    assert client.ask("hi", format="json").data == {"a": [1]}
