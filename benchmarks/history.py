"""Listing and searching a history of 100,000 answers, through the magic and through Python.

python -m benchmarks.history
"""

import contextlib
import io
import random
import tempfile
import time
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell

import dsh_notebook as dsh
from dsh_notebook.chat.store import Call, Store

ANSWERS = 100_000
WORDS = [f"word{n}" for n in range(5000)] + [chr(0x4E00 + n) + chr(0x5E00 + n % 97) for n in range(2000)]
COMMON = ["the", "of", "variance", "方差", "样本", "的"]


def fill(store):
    chance = random.Random(0)
    for number in range(ANSWERS):
        prompt, answer = (
            " ".join(chance.choices(WORDS, k=n) + chance.choices(COMMON, k=n // 2)) for n in (10, 150)
        )
        origin = "cell" if number < 10 else "batch"
        store.add(
            Call(time.time(), "m", "low", prompt=prompt, answer=answer, reply=f"{number}@", origin=origin), {}
        )
        if number % 1000 == 999:
            store.flush()


def seconds(call):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        call()
    return time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(store := Store(Path(folder) / "store.sqlite"))
        dsh.configure(store=str(store.path))
        shell = InteractiveShell.instance()
        shell.run_line_magic("load_ext", "dsh_notebook")
        dsh.history("absent")  # Imports pandas.
        print(f"{ANSWERS:,} answers, {store.path.stat().st_size / 1e6:.0f} MB")
        for words in (
            "",
            "50001",
            "word4999",
            "方差",
            "the variance",
            "丁币 word4998",
            "协方差矩阵",
            "absent",
        ):
            magic = seconds(lambda words=words: shell.run_line_magic("dsh", f"history {words}"))
            frame = seconds(lambda words=words: dsh.history(words))
            print(f"{words!r}: magic {magic:.3f} s; frame {frame:.3f} s for {len(dsh.history(words)):,} rows")
