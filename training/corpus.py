"""The labelled texts: rated problems and real requests from a data folder, and the requests written here."""

import json
import random
from pathlib import Path
from typing import NamedTuple

LABELS = ("low", "high", "max")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
WRITTEN = Path(__file__).with_name("requests")


class Example(NamedTuple):
    """`kind` is "problem", "request" or "written"; `level` indexes `LABELS`."""

    text: str
    level: int
    kind: str
    source: str
    group: str


def rated(data):
    """The problems in `data/effort` and the requests in `data/requests`."""
    examples = []
    for kind, folder in (("problem", "effort"), ("request", "requests")):
        paths = sorted((data / folder).glob("*.jsonl"))
        if not paths:
            raise SystemExit(
                f"There are no .jsonl files in {data / folder}. Name the data folder with --data."
            )
        for path in paths:
            with path.open(encoding="utf-8") as lines:
                examples += [
                    Example(row["text"], LABELS.index(row["label"]), kind, row["source"], row["group"])
                    for row in map(json.loads, lines)
                ]
    return examples


def written():
    """The model-labelled requests, and every seventh one again beside something pasted."""
    examples = []
    for path in sorted(WRITTEN.glob("*.tsv")):
        topic = path.stem.split("-")[0]
        for line in path.read_text(encoding="utf-8").splitlines():
            label, text = line.split("\t", 1)
            examples.append(Example(text.replace("\\n", "\n"), LABELS.index(label), "written", topic, topic))
    chance = random.Random(0)
    return examples + [example._replace(text=_with_paste(example.text, chance)) for example in examples[::7]]


def _with_paste(text, chance):
    # Without these, only problems would come with tables and code, and a paste would make any request one.
    block = chance.choice(
        ["a,b,c\n1,2,3\n", "| a | b |\n| 1 | 2 |\n", "```python\nx = 1\n```\n", "x = load()\n"]
    )
    paste = block * 3 ** chance.randrange(6)
    return chance.choice([f"{text}\n{paste}", f"{text}\n\n{paste}", paste + text])
