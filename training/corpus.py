"""The labelled texts: those of a data folder, and those written here."""

import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from dsh_notebook.effort.formula import opening_of_system
from dsh_notebook.effort.prose import parts_of
from dsh_notebook.effort.wording import KINDS, TURNS

LABELS = ("low", "high", "max")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HERE = Path(__file__).parent
PARTS = json.loads((HERE / "parts.json").read_text(encoding="utf-8"))
WRITING = json.loads((HERE / "around" / "writing.json").read_text(encoding="utf-8"))
OURS = "training"
RESEARCH = ("ml", "stats", "science", "research", "forum")
LOW, HIGH, MAX, NO_LABEL = 0, 1, 2, -1
# Invented prompts of every kind of work, which have levels and no kinds.
ANY_KIND = "uncommonroute"
# The published folds are coarse, and have code among the reasoning.
EVERYDAY_KINDS = {"knowledge": ("knowledge",), "reasoning": ("reasoning", "technical")}
TRANSLATING = re.compile(
    r"translat|翻译|翻譯|译[成为]|[中英]译|into (?:french|german|spanish|chinese)", re.IGNORECASE
)
TERMS_PER_FRAME = FRAMES_PER_WORD = 4


class Example(NamedTuple):
    """A text and its label: an index into `LABELS`, into `TURNS` for a second message, or `NO_LABEL`.

    `form` is "problem", "request", "ask" (a researcher's question), "everyday", "labelling" or "turn".
    `kinds` holds the kinds of work that it may be. `source` is `OURS` for the texts written here.
    """

    text: str
    label: int
    form: str
    source: str
    group: str
    kinds: tuple[str, ...] = ()


def published(data):
    """The rows of the data folder."""
    examples = []
    for form, pattern in (("problem", "effort/*"), ("request", "requests/*"), ("ask", "asks/asks")):
        for row in _rows(data, pattern):
            label = LABELS.index(row["label"])
            kinds = KINDS if row["source"] == ANY_KIND else _kinds(form, label)
            examples.append(Example(row["text"], label, form, row["source"], row["group"], kinds))
    for row in _rows(data, "everyday/everyday"):
        text, work = row["text"], row["work"]
        label = {"language": LOW, "reasoning": HIGH}.get(work, NO_LABEL)
        kinds = _language_kind(text) if work == "language" else EVERYDAY_KINDS[work]
        examples.append(Example(text, label, "everyday", row["source"], text, kinds))
    for row in _rows(data, "asks/rowwise"):
        examples.append(Example(row["text"], LOW, "labelling", "rowwise", row["text"], ("language",)))
    for row in _rows(data, "asks/follow_ups"):
        turn = TURNS.index(row["kind"].removesuffix("-easy"))
        examples.append(Example(row["text"], turn, "turn", "follow-ups", row["text"]))
    return examples


def written():
    """The texts written for this project, and what is put together from them."""
    chance = random.Random(0)
    requests, everyday = _requests(), _everyday()
    # The middle of a long prompt for language work is its material.
    pasted = (parts_of(each.text)[2:-2] for each in everyday if each.kinds == ("language",))
    prose = _by_language(part for parts in pasted for part in parts if len(part.encode("utf-8")) > 40)
    turns = _turns(requests, chance)
    # The fresh starts written for `turns/` are all trivial, so they teach the level too.
    trivial = [
        turn._replace(label=LOW, form="request", kinds=_kinds("request", LOW))
        for turn in turns
        if turn.label == TURNS.index("new")
    ]
    return [
        *requests,
        *everyday,
        *trivial[::2],
        *(example._replace(text=_with_paste(example.text, chance)) for example in requests[::7]),
        *_surrounded(requests[::4] + everyday[::2], chance),
        *_writing(prose, chance),
        *_plans(chance),
        *_lengthened(requests, everyday, prose, chance),
        *_with_material(requests, prose, chance),
        *_with_harder_part(requests, everyday, chance),
        *turns,
        *_changes_of_subject(requests, chance),
    ]


def as_written():
    """The rows of our own tables, with nothing put together from them."""
    turns = [row for path in sorted((HERE / "turns").glob("*.tsv")) for row in _table(path)]
    return [
        *_requests(),
        *_everyday(),
        *(Example(text, TURNS.index(turn), "turn", OURS, text) for turn, text in turns),
    ]


def manners():
    """Sentences that ask for no work: thanks, lines on the answer's format, and standing rules."""
    return _lines(HERE / "around" / "manners.txt")


def system_prompts():
    """Pairs of a system prompt and whether it is a chore: language work on whatever message follows."""
    chance = random.Random(0)
    written = [(text, kind == "chore") for kind, text in _table(HERE / "around" / "systems.tsv")]
    instructions = _lines(HERE / "labelling" / "instructions.txt") + _lines(HERE / "around" / "chores.txt")
    chores = [(each.replace("{}", "").strip(), True) for each in instructions]
    standing = _lines(HERE / "around" / "personas.txt") + manners()
    roles = [
        chance.choice(words["role frames"]).format(role=role, topic=words["topic"][0], line=words["line"][0])
        for words in WRITING.values()
        for role in words["role"]
    ]
    work = [each.text for each in _requests() if each.label != LOW][::8]
    work += [system for _, (kind, _, system, _) in _everyday_rows() if system and kind != "language"]
    prompts = 4 * written + chores + [(text, False) for text in standing + roles + work]
    # A persona and standing rules round a system prompt do not change what it is.
    around = _by_language(standing)
    for text, is_chore in list(prompts):
        first, *rest = chance.sample(around[language_of(text)], chance.randint(1, 3))
        prompts.append((" ".join(chance.choice([[first, text, *rest], [text, first, *rest]])), is_chore))
    return prompts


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


def _requests():
    examples = []
    for path in sorted((HERE / "requests").glob("*.tsv")):
        topic = path.stem.split("-")[0]
        form = "ask" if topic in RESEARCH else "request"
        for name, text in _table(path):
            label = LABELS.index(name)
            kinds = ("reasoning", "technical") if topic == "maths" else _kinds(form, label)
            examples.append(Example(text, label, form, OURS, topic, kinds))
    return examples


def _everyday():
    examples = []
    for topic, (kind, level, system, text) in _everyday_rows():
        text = f"{opening_of_system(system)}\n{text}" if system else text
        kinds = _language_kind(text) if kind == "language" else (kind,)
        examples.append(Example(text, LABELS.index(level), "everyday", OURS, topic, kinds))
    return examples


def _everyday_rows():
    paths = sorted((HERE / "everyday").glob("*.tsv"))
    return [(path.stem.split("-")[0], line.split("\t")) for path in paths for line in _lines(path)[1:]]


def _kinds(form, label):
    if form == "problem":
        return ("reasoning",)
    # A researcher's question, or a trivial request, may as well be one of general knowledge.
    return ("technical", "knowledge") if label == LOW or (form, label) == ("ask", HIGH) else ("technical",)


def _language_kind(text):
    return ("translation",) if TRANSLATING.search(text[:80] + text[-60:]) else ("language",)


def _surrounded(examples, chance):
    """Neither a persona nor manners change the work."""
    personas, polite = _by_language(_lines(HERE / "around" / "personas.txt")), _by_language(manners())
    for example in examples:
        language = language_of(example.text)
        before = chance.sample(personas[language], chance.choice([0, 1, 1, 1, 2]))
        before += chance.sample(polite[language], chance.choice([0, 0, 1, 3]))
        # Without its full stop, a closing remark is part of the request's own sentence.
        after = (
            chance.choice(["", " " + chance.choice(polite[language])])
            if before
            else " " + chance.choice(polite[language])
        )
        yield example._replace(text=chance.choice(" \n").join([*before, example.text]) + after)


def _writing(prose, chance):
    """Every genre and role in several frames, on any subject, with any number of demands or a long set-up."""
    for language, words in WRITING.items():
        for genre in words["genre"]:
            yield Example(
                words["bare frame"].format(genre=genre), LOW, "everyday", OURS, genre, ("language",)
            )
        for slot, frames in (("genre", words["writing frames"]), ("role", words["role frames"])):
            for value in words[slot]:
                for frame in chance.sample(frames, FRAMES_PER_WORD):
                    ask = frame.format(
                        **{name: chance.choice(words[name]) for name in ("topic", "line")}, **{slot: value}
                    )
                    demands = chance.sample(
                        words["demands"], chance.choice([0, 0, 1, 2, 5]) * (slot == "genre")
                    )
                    setting = _passage(prose[language], chance) if chance.random() < 0.2 else ""
                    pieces = chance.choice([[ask, setting, *demands], [setting, ask, *demands]])
                    text = chance.choice(" \n").join(filter(None, pieces))
                    yield Example(text, LOW, "everyday", OURS, value, ("language",))


def _plans(chance):
    """Only a large technical task takes max to plan."""
    for words in WRITING.values():
        for plan in words["plan"]:
            for frame in chance.sample(words["plan frames"], FRAMES_PER_WORD):
                yield Example(frame.format(plan=plan), NO_LABEL, "everyday", OURS, plan, ("knowledge",))


def _lengthened(requests, everyday, prose, chance):
    """Neither a story before a request nor a list of requirements after it changes the work."""
    for example in requests[1::10] + everyday[1::3]:
        yield example._replace(text=f"{_passage(prose[language_of(example.text)], chance)}\n{example.text}")
    for example in [each for each in requests if each.label == HIGH and each.form == "request"][::4]:
        demands = chance.sample(WRITING[language_of(example.text)]["code demands"], chance.randrange(2, 8))
        yield example._replace(text="\n".join([example.text, *demands]))


def _with_material(requests, prose, chance):
    """Each instruction for language work or counting round several texts, mostly in its own language.

    Some of the texts are hard requests, which are also learned alone, so only the instruction can decide.
    """
    texts = _by_language(_lines(HERE / "labelling" / "texts.txt"))
    demands = _by_language(each.text for each in requests if each.label == MAX)
    symptoms = _by_language(each.text for each in requests if (each.label, each.group) == (MAX, "symptoms"))
    labelling, chores = (
        _lines(HERE / "labelling" / "instructions.txt"),
        _lines(HERE / "around" / "chores.txt"),
    )
    counting = _lines(HERE / "around" / "counting.txt")
    for instruction in labelling + 3 * (chores + counting):
        language = language_of(instruction)
        kinds = ("knowledge",) if instruction in counting else _language_kind(instruction)
        # With no colon before it, a hard request would be a second demand.
        hard = demands if re.search(r"[:：]\s*\W?\{\}", instruction) else symptoms
        materials = [
            "",  # as `label` routes it
            chance.choice(texts[language]),
            chance.choice(texts[chance.choice(sorted(texts))]),
            chance.choice(hard[language]),
            " ".join([chance.choice(texts[language]), *chance.sample(hard[language], 2)]),
            _passage(prose[language], chance),
        ]
        for material in materials:
            text = instruction.replace("{}", material)
            yield Example(text, LOW, "labelling", OURS, instruction, kinds)


def _passage(sentences, chance):
    return "".join(chance.sample(sentences, chance.randrange(2, 11))).strip()


def _with_harder_part(requests, everyday, chance):
    """Two demands in one prompt, in either order and any mix of languages. The harder decides."""
    short = [each for each in requests + everyday if len(each.text) < 90 and len(parts_of(each.text)) == 1]
    below = {label: [each for each in short if each.label < label] for label in (HIGH, MAX)}
    for harder in [each for each in short if each.label > LOW][::2]:
        pair = [chance.choice(below[harder.label]).text, harder.text]
        first, second = pair if chance.random() < 0.7 else pair[::-1]
        yield harder._replace(text=first.rstrip(".。") + chance.choice(_parts(second)["joins"]) + second)


def _by_language(texts):
    found = {language: [] for language in PARTS}
    for text in texts:
        found[language_of(text)].append(text)
    return found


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
            if label == "wrong" and language_of(request) == language_of(line):
                texts.append(texts[0] + chance.choice(_parts(line)["stops"]) + request)
            examples += [Example(text, TURNS.index(label), "turn", OURS, line) for text in texts]
    return examples


def _changes_of_subject(requests, chance):
    texts = [chance.choice(_parts(each.text)["changes of subject"]) + each.text for each in requests[::8]]
    return [Example(text, TURNS.index("new"), "turn", OURS, text) for text in texts]


def _parts(text):
    return PARTS[language_of(text)]


def language_of(text):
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
