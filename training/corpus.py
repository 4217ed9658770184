"""The labelled texts: those of a data folder, and those written here."""

import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from dsh_notebook.effort.wording import TURNS

LABELS = ("low", "high", "max")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HERE = Path(__file__).parent
PARTS = json.loads((HERE / "parts.json").read_text(encoding="utf-8"))
OURS = "training"
RESEARCH = ("ml", "stats", "science", "research", "forum")
TEXTS_PER_INSTRUCTION = 5
TERMS_PER_FRAME = 4


class Example(NamedTuple):
    """A text and its label: an index into `LABELS`, or into `TURNS` for a second message.

    `kind` is "problem", "request", "ask" (a researcher's question), "labelling" or "turn".
    `source` is `OURS` for the texts written here.
    """

    text: str
    label: int
    kind: str
    source: str
    group: str


def published(data):
    """The rows of the data folder."""
    examples = []
    for kind, pattern in (("problem", "effort/*"), ("request", "requests/*"), ("ask", "asks/asks")):
        examples += [
            Example(row["text"], LABELS.index(row["label"]), kind, row["source"], row["group"])
            for row in _rows(data, pattern)
        ]
    for row in _rows(data, "asks/rowwise"):
        examples.append(Example(row["text"], 0, "labelling", "rowwise", row["text"]))
    for row in _rows(data, "asks/follow_ups"):
        turn = TURNS.index(row["kind"].removesuffix("-easy"))
        examples.append(Example(row["text"], turn, "turn", "follow-ups", row["text"]))
    return examples


def written():
    """The texts written for this project, and what is put together from them."""
    chance = random.Random(0)
    requests = [
        Example(text, LABELS.index(label), "ask" if topic in RESEARCH else "request", OURS, topic)
        for path in sorted((HERE / "requests").glob("*.tsv"))
        for topic in [path.stem.split("-")[0]]
        for label, text in _table(path)
    ]
    pasted = [example._replace(text=_with_paste(example.text, chance)) for example in requests[::7]]
    # Asking for a short answer does not make a hard question a text to be labelled.
    terse = [
        each._replace(text=each.text + chance.choice(_parts(each.text)["formats"]))
        for each in requests[3::25]
    ]
    turns = _turns(requests, chance)
    # The fresh starts written for `turns/` are all trivial, so they teach the level too.
    trivial = [turn._replace(label=0, kind="request") for turn in turns if turn.label == TURNS.index("new")]
    return (
        requests
        + pasted
        + terse
        + trivial
        + _labelling(requests, chance)
        + turns
        + _changes_of_subject(requests, chance)
    )


def instructions():
    """Labelling instructions, with {} where the text goes."""
    return _lines(HERE / "labelling" / "instructions.txt")


def other_languages():
    """Requests that are never learned, to see what becomes of a language that the router cannot read."""
    return [text for _, text in _table(HERE / "other-languages.tsv")]


def _with_paste(text, chance):
    # Without these, only problems would come with tables and code, and a paste would make any request one.
    block = chance.choice(
        ["a,b,c\n1,2,3\n", "| a | b |\n| 1 | 2 |\n", "```python\nx = 1\n```\n", "x = load()\n"]
    )
    paste = block * 3 ** chance.randrange(6)
    return chance.choice([f"{text}\n{paste}", f"{text}\n\n{paste}", paste + text])


def _labelling(requests, chance):
    """Each instruction round several texts, most of them in its own language.

    Some of the texts are hard requests, which are also learned alone, so only the instruction can decide.
    """
    texts = _lines(HERE / "labelling" / "texts.txt")
    hard = [request.text for request in requests if LABELS[request.label] == "max"]
    alike = {
        language: [[text for text in pool if _language(text) == language] for pool in (texts, hard)]
        for language in PARTS
    }
    examples = []
    for instruction in instructions():
        plain, tempting = alike[_language(instruction)]
        long = " ".join([*chance.sample(plain, 2), chance.choice(tempting)])
        others = [long, chance.choice(tempting), chance.choice(texts)]
        for text in chance.sample(plain, TEXTS_PER_INSTRUCTION) + others:
            examples.append(Example(instruction.replace("{}", text), 0, "labelling", OURS, instruction))
    return examples


def _turns(requests, chance):
    """Second messages. Each kind gets the same terms and openers, so that neither decides the kind."""
    examples = []
    for path in sorted((HERE / "turns").glob("*.tsv")):
        for label, line in _table(path):
            terms = chance.sample(_parts(line)["terms"].split(", "), TERMS_PER_FRAME)
            texts = list(dict.fromkeys(line.replace("{}", term) for term in terms))
            opener, closer = (chance.choice(_parts(line)[part]) for part in ("openers", "closers"))
            texts.append(opener + texts[0] + closer)
            # A complaint stays one when it goes on to say what is wanted.
            request = chance.choice(requests).text
            if label == "wrong" and _language(request) == _language(line):
                texts.append(texts[0] + chance.choice(_parts(line)["stops"]) + request)
            examples += [Example(text, TURNS.index(label), "turn", OURS, line) for text in texts]
    return examples


def _changes_of_subject(requests, chance):
    texts = [chance.choice(_parts(each.text)["changes of subject"]) + each.text for each in requests[::8]]
    return [Example(text, TURNS.index("new"), "turn", OURS, text) for text in texts]


def _parts(text):
    return PARTS[_language(text)]


def _language(text):
    return "zh" if re.search("[\u4e00-\u9fff]", text) else "en"


def _lines(path):
    return [line.replace("\\n", "\n") for line in path.read_text(encoding="utf-8").splitlines()]


def _table(path):
    return [line.split("\t", 1) for line in _lines(path)]


def _rows(data, pattern):
    paths = sorted(data.glob(f"{pattern}.jsonl"))
    if not paths:
        raise SystemExit(f"There is no {data / pattern}.jsonl. Name the data folder with --data.")
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
