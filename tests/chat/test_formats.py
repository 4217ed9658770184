import enum
import json
from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AliasChoices, BaseModel, Field, RootModel

import dsh_notebook as dsh
from dsh_notebook.chat.formats import find_format
from tests.support.server import stream


class Stars(enum.IntEnum):
    ONE = 1
    FOUR = 4


class Person(BaseModel):
    name: str | None = None
    age: int | None = Field(None, validation_alias=AliasChoices("years", "岁"))


class Review(BaseModel):
    stars: Literal[1, 2, 3, 4, 5] | None = None
    more: list[Stars] = []
    code: Literal["1.1", "1.10"] = "1.1"
    people: list[Person] = []
    by_role: dict[str, Person] = {}


CODEBOOK = {"stars": range(1, 6), "tags": list[Literal["a", "b"]], "day": date | None, "ok": bool}
CODED = {"stars": 4, "tags": ["a"], "day": None, "ok": True}


@pytest.mark.parametrize(
    ("format", "answer", "data"),
    [
        (["1.1", "1.10"], '{"label": 1.10}', "1.10"),
        (["1.1", "1.10"], "1.1", "1.1"),
        (["1", "2"], '{"label": 2.0}', "2"),
        ([1.5, 2], '{"label": "1.50"}', 1.5),
        (bool, '{"label": "true"}', True),
        ([0, 1], '{"label": true}', 1),
        (["a", "b"], 'It is clear.\n{"label": "B"}\nAnything else?', "b"),
        ("json", '结果如下：{"a": {"b": 1.5}}', {"a": {"b": 1.5}}),
        ("json", 'Of {a, b}:\n```json\n[{"a": 1}]\n```', [{"a": 1}]),
        (
            Review,
            'Here: {"stars": "4", "more": ["1", 4.0], "code": 1.10}',
            Review(stars=4, more=[1, 4], code="1.10"),
        ),
        (Person, '{"name": 1.10, "岁": "41", "why": "so"}', Person(name="1.10", years=41)),
        (Person, "{}", Person()),
        (RootModel[dict[str, int]], '{"a": 1}', RootModel[dict[str, int]]({"a": 1})),
        (CODEBOOK, 'So: {"stars": "4", "tags": ["A"], "day": null, "ok": "True", "why": 1}', CODED),
        (
            {"n": int, "x": float, "s": str},
            '{"n": 41.0, "x": "1e3", "s": 1.10}',
            {"n": 41, "x": 1000, "s": "1.10"},
        ),
        ({"day": date}, '{"day": "2027-01-02"}', {"day": date(2027, 1, 2)}),
    ],
)
def test_a_readable_answer_is_read(format, answer, data):
    assert repr(find_format(format).parse(answer)) == repr(data).replace("1000", "1000.0")


@pytest.mark.parametrize(
    ("format", "answer"),
    [
        (Person, '{"年龄": 41}'),
        (Person, '{"name": "Li", "年龄": 41}'),
        (Person, '{"result": {"name": "Li"}}'),
        (Review, '{"people": [{"姓名": "Li"}]}'),
        (Review, '{"by_role": {"host": {"姓名": "Li"}}}'),
        (Review, '{"stars": 4.5}'),
        (Review, '{"stars": 1, "stars": 5}'),
        (["1.1", "1.2"], '{"label": 1.10}'),
        ([1, 2, 3], '{"label": true}'),
        (["a", "b"], 'First {"label": "a"}, but then {"label": "b"}'),
        ("json", 'Here: [{"a": 1}, {"a": 2'),
        ("json", '{"a": {"b": 1}, "c": '),
        ("json", '{"a": NaN}'),
        (CODEBOOK, json.dumps({"result": CODED})),
        (CODEBOOK, json.dumps([CODED])),
        *((CODEBOOK, json.dumps(CODED | {name: value})) for name, value in [("stars", None), ("tags", "a")]),
        *(({"n": int}, f'{{"n": {value}}}') for value in ("4.5", "true", "[4]", "1e999")),
        *(({"x": float}, f'{{"x": {value}}}') for value in ('"nan"', "1e999", "false")),
    ],
)
def test_a_corrupt_answer_is_rejected(format, answer):
    with pytest.raises(ValueError, match=r"\w"):
        find_format(format).parse(answer)


@pytest.mark.parametrize(
    "tex",
    [
        r"\frac{a}{b}",
        r"\beta \times \theta_1",
        r"\text{kg}\right)",
        r"a \neq b",
        r"\nu",
        r"$x\ne 0$",
        r"x\to0",
    ],
)
def test_latex_keeps_its_backslashes_whether_or_not_they_were_doubled(tex):
    for answer in (f'{{"name": "{tex}"}}', json.dumps({"name": tex})):
        assert find_format(Person).parse(answer).name == find_format("json").parse(answer)["name"] == tex


@pytest.mark.parametrize(
    "text", ["a\r\nb", "if a:\n\treturn top\ni = 0", "see\ne.g. $5", "a\ttext\nnot so", "a\nb\ne"]
)
def test_real_line_breaks_and_tabs_stay(text):
    assert find_format("json").parse(json.dumps({"a": text})) == {"a": text}


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["4", "a"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*CODEBOOK, "people"]), inner)
    ),
    max_leaves=6,
)


@given(st.sampled_from([CODEBOOK, Review, [1, 4]]), st.sampled_from([*CODEBOOK, "label", "people"]), VALUES)
def test_any_value_is_valid_or_is_rejected(format, name, value):
    try:
        data = find_format(format).parse(json.dumps(CODED | {name: value}))
    except ValueError:
        return
    assert data in (1, 4) or dict(data)["stars"] in (None, 1, 2, 3, 4, 5)


def test_a_codebook_tells_the_model_each_variable_and_gives_a_dict(server, client):
    server.queue(stream('{"topic": "环保"}'), stream('{"topic": "环保", "n": [2]}'))
    codebook = {"topic": {"财政": "税收", "环保": "排放"}, "n": list[int] | None}
    assert client.ask("?", format=codebook).data == {"topic": "环保", "n": [2]}
    told = server.bodies[0]["messages"][0]["content"]
    assert '"topic": exactly one of ["财政", "环保"]. They mean:\n财政: 税收\n环保: 排放' in told
    assert '"n": a list, in which each item is a whole number, or null.' in told
    assert "no valid value for n" in server.said()[-1]


@pytest.mark.parametrize(
    "variable", ["a summary", ["one"], [], ["a", None], dict, list, Person, list[list[int]]]
)
def test_a_variable_that_is_not_clear_is_refused(variable):
    with pytest.raises(dsh.InputError):
        find_format({"topic": ["a", "b"], "other": variable})
