import base64
import io
import re
from pathlib import Path

import matplotlib
import numpy as np
import pypdf
import pypdf.annotations
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from dsh_notebook.api.providers import PROVIDERS, Endpoint
from dsh_notebook.attach import documents
from dsh_notebook.attach.attachments import attachment_notes, for_model
from dsh_notebook.attach.sources import attach_file
from dsh_notebook.errors import InputError
from dsh_notebook.text.redact import Redactor
from tests.support.data import DATA, needs_data

REPORT = Path(__file__).parent / "samples" / "report.pdf"


def sent(path, model="deepseek-flash", provider="deepseek"):
    """The text, the captions of the pictures, and the status line."""
    parts = for_model([attach_file(path, Redactor())], Endpoint(PROVIDERS[provider], ""), model)
    return parts[0].text, [part.text for part in parts if part.image], " · ".join(attachment_notes(parts))


def write(*pages, scans=()):
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages("a.pdf") as file:
        for number, text in enumerate(pages, 1):
            figure = Figure(frameon=False)
            if number in scans:
                figure.add_axes((0, 0, 1, 1)).imshow(np.eye(9), aspect="auto").axes.set_axis_off()
            figure.text(0.1, 0.5, text)
            file.savefig(figure)
    return "a.pdf"


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_file_from_libreoffice_however_it_is_stored(turn):
    turned = pypdf.PdfWriter(clone_from=REPORT)
    turned.pages[0].rotate(turn).transfer_rotation_to_content()
    turned.pages[0].rotate(-turn % 360)
    turned.write("a.pdf")
    text = sent("a.pdf")[0]
    assert "人民医院会议纪要\n细胞数为 5×10⁶，溶于 H₂O。\nPrice: ~~100~~80 yuan¹\n" in text
    assert "地区,2022,2023,2024\n北京,,15,10⁵\na_b*c,12,14,\n合计,,29,18" in text


def test_a_font_that_is_not_embedded_overprinting_and_a_sideways_table():
    text = sent(REPORT.with_name("reportlab.pdf"))[0]
    assert "会议纪要：2024年9月\n股票代码：300218\n" in text
    header, first, second = text.split("\n")[-3:]
    assert (first.index("15"), second.index("12")) == (header.index("2023"), header.index("2022"))


def test_tables_without_upright_rules_keep_their_blank_cells_in_a_paper_of_two_columns():
    text = sent(REPORT.with_name("paper.pdf"))[0]
    for header, row in re.findall(r"(Model  .*)\n(ours.*)", text):
        assert abs(row.index("91.2") - header.index("B")) <= 2
    assert len(re.findall(r"ours +91.2 +3", text)) == 2 and "Model,A,B\nours,,91.2\nbase,80.1," in text


def test_the_signs_of_a_font_of_symbols():
    assert "5.2±0.3" in sent(REPORT.with_name("symbols.pdf"))[0]


def test_rare_characters_ligatures_and_writing_from_the_right():
    assert sent(REPORT.with_name("chromium.pdf"))[0].split()[-5:] == ["𝔸+1", "😊", "office", "שלום", "עולם"]


def test_two_columns_are_read_one_after_the_other():
    assert " ".join(f"Sentence {n} runs on for a while." for n in range(1, 37)) in " ".join(
        sent(REPORT)[0].split()
    )


@needs_data
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("XiaoBiaoSong.pdf", ["目录", "关于红军作战的原则"]),
        ("issue-842-example.pdf", ["股票代码：300218股票简称：安利股份披露日期：2012年3月27日"]),
        ("chrome.pdf", ["工人一月", "n=10⁵,", "北京,,15,18"]),
        ("form.pdf", ["Amountclaimed:48,250.00", "Approved:☑"]),
    ],
)
def test_published_files(name, shown):
    text = "".join(sent(DATA / "documents" / name)[0].split())
    assert all(each in text for each in shown)


def test_pages_go_as_pictures_only_to_a_model_that_sees_them():
    _, pictures, status = sent(REPORT)
    assert len(pictures) == 2 and "2 of 2 pages as pictures" in status
    assert (
        sent(REPORT, "deepseek-v4-pro")[1:] == sent(REPORT, "a", "ollama")[1:] == ([], "attached: report.pdf")
    )


def test_ask_sends_the_pictures(client, server):
    reply = client.ask("Read it.", attach=[REPORT])
    content = server.requests[0].body["messages"][-1]["content"]
    assert [part["type"] for part in content] == ["image_url", "image_url", "text"]
    assert "pages" in [note.kind for note in reply.notes]


def test_a_page_is_drawn_at_one_size_and_the_same_each_time():
    first, second = (attach_file(REPORT, Redactor()).for_model(True)[1].image for _ in range(2))
    assert first == second and Image.open(io.BytesIO(base64.b64decode(first.split(",")[1]))).height == 1400


def test_a_scan_with_a_stamp_is_named_and_is_the_first_to_be_drawn(monkeypatch):
    monkeypatch.setattr(documents, "MOST_PAGE_PICTURES", 2)
    path = write("One", "Two", "Received 3 May", scans=[3])
    text, _, status = sent(path, "deepseek-v4-pro")
    assert "[Page 3 of 3]\n[A scan" in text and "scanned or unreadable pages (1)" in status
    _, pictures, status = sent(path)
    assert pictures == ["A picture of page 1.", "A picture of page 3."] and "scanned" not in status


def test_a_bare_scan_needs_a_model_that_sees_pictures():
    assert len(sent(write("", scans=[1]))[1]) == 1
    with pytest.raises(InputError, match="holds no text"):
        sent("a.pdf", "deepseek-v4-pro")


def test_a_page_with_a_secret_is_never_drawn():
    text, pictures, status = sent(write("Type Xq7-plum-92 here", "Nothing", 'password = "Xq7-plum-92"'))
    assert "plum" not in text and pictures == ["A picture of page 2."]
    assert all("pictures of pages with secrets (2)" in told for told in (text, status))


def test_a_secret_in_a_comment_counts():
    file = pypdf.PdfWriter(clone_from=write("One"))
    file.add_annotation(0, pypdf.annotations.FreeText(text='api_key = "Xq7-plum-92"', rect=(9, 9, 200, 50)))
    file.write("b.pdf")
    text, pictures, _ = sent("b.pdf")
    assert "[A comment: api_key" in text and "plum" not in text and not pictures


def test_a_long_file_loses_its_last_pages_and_their_pictures(monkeypatch):
    monkeypatch.setattr(documents, "LONGEST_ATTACHMENT", 220)
    text, pictures, status = sent(write("One", "Two", "Three"))
    assert text.endswith("Two\n\n[... pages 3 to 3 cut ...]") and len(pictures) == 2 and "in part" in status


def test_a_locked_file_is_refused():
    locked = pypdf.PdfWriter(clone_from=REPORT)
    locked.encrypt("secret")
    locked.write("locked.pdf")
    with pytest.raises(InputError, match="password"):
        sent("locked.pdf")
