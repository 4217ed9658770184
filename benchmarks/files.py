"""Long PDF, Word and Excel files, in seconds of CPU: `python -m benchmarks.files`."""

import io
import tempfile
import time
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pypdf

import dsh_notebook as dsh
from dsh_notebook.attach.sources import attach_file
from dsh_notebook.text.redact import Redactor

REPORT = Path(__file__).parents[1] / "tests" / "files" / "samples" / "report.pdf"


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def attach(path):
    attachment = attach_file(path, Redactor())
    return attachment.for_model(True) if attachment.for_model else attachment


def write_pdf(path, pages):
    """A page with a table and one with two columns, in turn. A hundred of them just fit an attachment."""
    file = pypdf.PdfWriter()
    for _ in range(pages // 2):
        file.append(io.BytesIO(REPORT.read_bytes()))
    file.write(path)


def write_word(path, pages):
    """Each page has 400 words in 80 runs, and a table of 20 cells."""
    document = docx.Document()
    for page in range(pages):
        document.add_heading(f"第 {page} 节", 2)
        for _ in range(8):
            paragraph = document.add_paragraph()
            for number in range(10):
                paragraph.add_run("sales rose again 在三月 sharply ").bold = bool(number % 2)
        for number, cell in enumerate(document.add_table(5, 4)._cells):
            cell.text = str(number)
    document.save(path)


def write_sheet(path, rows):
    rng = np.random.default_rng(0)
    columns = {
        "question": [f"第 {n} 题：what is it?" for n in range(rows)],
        "answer": rng.integers(1000, size=rows),
        "level": rng.choice(["low", "high"], rows),
        "score": rng.random(rows),
        "day": pd.date_range("2020", periods=rows, freq="h"),
    }
    pd.DataFrame(columns).to_excel(path, index=False)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (("a.pdf", write_pdf), ("a.docx", write_word)):
            for pages in (100, 400):
                write(path := Path(folder, name), pages)
                print(f"{name}, {pages} pages: {seconds(attach, path):.2f} s")
        for rows in (25_000, 100_000):
            write_sheet(path := Path(folder, "a.xlsx"), rows)
            pandas, attached, loaded = (
                seconds(work, path) for work in (pd.read_excel, attach, dsh.load_tasks)
            )
            print(f"{rows:,} rows: pandas {pandas:.2f} s, attached {attached:.2f} s, as tasks {loaded:.2f} s")


if __name__ == "__main__":
    main()
