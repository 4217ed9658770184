"""Rebuild the shipped weights: `python -m training.build`."""

import argparse
import json
from pathlib import Path

from dsh_notebook.effort.wording import SHIPPED
from training import corpus, fitting


def build(data, output):
    examples = corpus.published(data) + corpus.written()
    content = fitting.fit(examples, fitting.read_all(example.text for example in examples))
    output.write_bytes(json.dumps(content, ensure_ascii=False).encode("utf-8") + b"\n")
    print(f"{len(examples):,} texts, {output.stat().st_size:,} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=corpus.DATA,
        help="the folder with effort/, requests/, asks/ and everyday/",
    )
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    build(arguments.data, arguments.output)
