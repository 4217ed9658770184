"""Rebuild the shipped weights: `python -m training.build`."""

import argparse
from pathlib import Path

from dsh_notebook.effort.wording import SHIPPED
from training import corpus, fitting


def build(data, output):
    examples = corpus.published(data) + corpus.written()
    wording = fitting.fit(examples, fitting.read_all(examples))
    wording.save(output)
    print(f"{len(examples):,} texts, {len(wording.levels.grams):,} grams, {output.stat().st_size:,} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=corpus.DATA, help="the folder with effort/, requests/ and asks/"
    )
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    build(arguments.data, arguments.output)
