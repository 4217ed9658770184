"""A router as a value: its parameters, its keywords and its file."""

import json
import pickle
import subprocess
import sys

import pytest

from dsh_notebook.effort.router import Router
from dsh_notebook.errors import InputError

TUNED = Router(0.2, off_threshold=0.1, hard_weight=0.25, keywords={"hard": ["量子", "CUDA"]})


def test_a_router_is_an_immutable_value():
    with pytest.raises(AttributeError):
        TUNED.low_threshold = 0.1
    with pytest.raises(TypeError):
        TUNED.keywords["hard"] = ()
    assert {TUNED, TUNED.replace(name="other"), Router()} == {TUNED, Router()}
    assert TUNED.replace(keywords={"hard": []}) != TUNED


def test_pickling_keeps_the_parameters_and_the_name():
    copy = pickle.loads(pickle.dumps(TUNED.replace(name="mine")))
    assert (copy, copy.name) == (TUNED, "mine")


def test_repr_is_the_python_for_what_differs():
    assert repr(Router()) == "Router()"
    assert repr(Router(0.25)) == "Router(low_threshold=0.25)"
    assert eval(repr(TUNED)) == TUNED


def test_replace_keeps_the_keyword_groups_that_it_does_not_name():
    changed = TUNED.replace(keywords={"proofs": [" QED ", "", "QED"]})
    assert changed.keywords == TUNED.keywords | {"proofs": ("QED",)}


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("CUDA", "print cuda"),
        ("量子糾錯", "打印量子纠错"),
        ("C++", "hello in c++"),
        ("my_solver", "run my_solver"),
    ],
)
def test_a_word_in_the_hard_group_means_max(keyword, text):
    assert Router().route(text).level == "low"
    assert Router(keywords={"hard": [keyword]}).route(text).level == "max"


def test_editing_a_shipped_group_moves_the_score():
    text = "look at the zorble"
    hard, easy = (Router(keywords={group: ["zorble"]}).route(text) for group in ("debugging", "small edit"))
    assert easy.score < Router().route(text).score < hard.score
    assert (
        Router(keywords={"security": []}).route("security review").score
        < Router().route("security review").score
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"low_threshold": 0.7}, "low_threshold <= high_threshold"),
        ({"high_threshold": 60}, "high_threshold <= 1"),
        ({"off_threshold": 0.5}, "off_threshold is 0.5"),
        ({"base_score": "0.3"}, "Give a number"),
        ({"base_score": float("nan")}, "Give a number"),
        ({"base_score": 10**400}, "Give a number"),
        ({"error_weight": -0.1}, "errors would lower"),
        ({"keywords": ["CUDA"]}, "Give groups"),
        ({"keywords": {"hard": "CUDA"}}, "list of strings"),
        ({"keywords": {"hrad": []}}, "no keyword group 'hrad'"),
        ({"hardWeight": 1}, "hard_weight"),
        ({"name": 3}, "Give a string"),
    ],
)
def test_a_bad_parameter_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Router().replace(**changes)


@pytest.mark.parametrize(
    "signal", [{"text": None}, {"errors": -1}, {"errors": "2"}, {"previous": "medium"}, {"todo": ["a"]}]
)
def test_a_bad_signal_is_refused(signal):
    with pytest.raises(InputError, match="Give"):
        Router().route(**{"text": "hi"} | signal)


def test_a_saved_router_is_readable_and_loads_under_the_name_of_its_file(tmp_path):
    path = tmp_path / "我的.json"
    TUNED.save(path)
    text = path.read_text(encoding="utf-8")
    assert "量子" in text
    assert len(text) < 600
    path.write_text(text, encoding="utf-8-sig")
    assert (Router.load(str(path)), Router.load(path).name) == (TUNED, "我的")


def test_a_name_survives_saving(tmp_path):
    Router(name="lab").save(tmp_path / "r.json")
    assert Router.load(tmp_path / "r.json").name == "lab"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff\xfe", "not UTF-8 JSON"),
        (b"{", "not UTF-8 JSON"),
        (b"[]", "not a router file"),
        (json.dumps({"dsh_notebook_router": 4}).encode(), "Upgrade"),
        (json.dumps({"dsh_notebook_router": 1, "colour": 1}).encode(), "no router parameter 'colour'"),
        (json.dumps({"dsh_notebook_router": 1, "low_threshold": None}).encode(), "Give a number"),
    ],
)
def test_a_bad_file_is_named_in_one_line(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"\A[^\n]*bad\.json[^\n]*{message}[^\n]*\Z"):
        Router.load(tmp_path / "bad.json")


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        Router.load(tmp_path / "no" / "r.json")
    with pytest.raises(InputError, match="Cannot write"):
        Router().save(tmp_path / "no" / "r.json")


def test_routing_imports_no_numpy():
    code = "import sys, dsh_notebook as dsh; print(dsh.Router().route('hi').level, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"low", b"False"]
