"""A router fitted to a workload: its words, its levels and its file."""

import json
import os
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook import Router
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.effort.workload import Workload, fingerprint, words_in
from dsh_notebook.errors import InputError

RELEASED = Path(__file__).parents[1] / "released"
WORDS = Workload({"ledger": 1.0, "账 本": 1.0, "核 对": 0.5, "tea": -0.5}, frozenset([fingerprint("a")]))


def test_saved_words_are_always_cut_the_same_way():
    assert words_in("Add 4817 to 賬本") == [
        *["add", "0000", "to", "账", "本"],
        *["add 0000", "0000 to", "to 账", "账 本"],
    ]
    long = words_in("first " + "padding " * 500 + "middle " + "填充" * 5000 + " last")
    assert {"first", "last"} < set(long)
    assert "middle" not in long


@pytest.mark.parametrize(
    ("text", "shown"), [("The Ledger for tea", ("Ledger",)), ("请核对賬本", ("核对賬本",))]
)
def test_the_words_are_one_named_and_tunable_reason(text, shown):
    router = Router(workload=WORDS)
    decision = router.explain(text)
    (reason,) = [reason for reason in decision.reasons if reason.name == "workload"]
    assert (reason.words, reason.value) == (shown, pytest.approx(WORDS.value(text)))
    assert decision.score > Router().route(text).score == router.replace(workload_weight=0).route(text).score


@given(
    st.sets(st.sampled_from(LEVELS), min_size=1),
    st.lists(st.sampled_from([0, 0.2, 0.5, 1]), min_size=3, max_size=3).map(sorted),
    st.text(max_size=20) | st.sampled_from(["hi", "Debug the deadlock", "still wrong", "continue"]),
)
def test_a_router_keeps_to_its_levels(levels, thresholds, text):
    off, low, high = thresholds
    router = Router(low, high, off, levels=levels, workload=WORDS)
    first = router.explain(text)
    assert first.level in levels
    assert first.level == [level for level, start in router.bands.items() if first.score >= start][-1]
    for later in ({"previous": "low"}, {"previous": "off"}, {"previous": "max"}, {"errors": 2}):
        assert router.route(text, **later).level in (levels - {"off"} or {"low"})


@pytest.mark.parametrize("levels", [(), "max", ("low", "medium"), None, [["low"]]])
def test_bad_levels_are_refused(levels):
    with pytest.raises(InputError) as error:
        Router(levels=levels)
    assert error.value.kind == "bad-value"


def test_words_and_levels_survive_a_file_a_copy_and_a_pickle():
    router = Router(0.4, 0.4, 0.4, levels=("max", "off"), workload=WORDS, workload_weight=0.7)
    router.save("r.json")
    for copy in (Router.load("r.json"), router.replace(), pickle.loads(pickle.dumps(router))):
        assert (copy, hash(copy), copy.workload.fitted_on) == (router, hash(router), WORDS.fitted_on)
    assert "ledger" not in repr(router)


@pytest.mark.parametrize("workload", [[], WORDS.to_json() | {"words": {"a": "b"}}, {"words": {"a": 1}}])
def test_damaged_words_are_refused(workload):
    Path("r.json").write_text(json.dumps({"dsh_notebook_router": 2, "workload": workload}), encoding="utf-8")
    with pytest.raises(InputError, match=r"r\.json") as error:
        Router.load("r.json")
    assert error.value.kind == "bad-file"


def test_a_version_1_file_opens_whole():
    saved = json.loads((RELEASED / "router.json").read_bytes())
    assert saved.pop("dsh_notebook_router") == 1
    router = Router.load(RELEASED / "router.json")
    assert router.keywords["hard"] == tuple(saved.pop("keywords")["hard"]) == ("CUDA", "流形")
    assert {name: getattr(router, name) for name in saved} == saved
    assert router.route("Port this loop to CUDA").level == "max"


def test_a_router_fitted_by_0ad1209_routes_nine_in_ten_of_its_tasks_as_it_did():
    saved = json.loads((RELEASED / "router-0ad1209.json").read_bytes())
    tasks = json.loads((RELEASED / "router-0ad1209-tasks.json").read_bytes())
    router = Router.load(RELEASED / "router-0ad1209.json")
    assert (saved["dsh_notebook_router"], router.workload.to_json()) == (2, saved["workload"])
    assert router.language_weight == -saved["wording_weight"] < 0
    assert sum(router.route(text).level == level for text, level in tasks) >= 0.9 * len(tasks)
    router.save("again.json")
    assert Router.load("again.json") == router


def test_save_replaces_only_a_router_file_unless_told_to():
    Path("data.json").write_text("[1]", encoding="utf-8")
    with pytest.raises(InputError) as error:
        Router().save("data.json")
    assert (error.value.kind, Path("data.json").read_bytes()) == ("exists", b"[1]")
    Router().save("data.json", overwrite=True)
    Router(0.1).save("data.json")
    assert Router.load("data.json") == Router(0.1)


def test_a_failed_save_leaves_the_old_file_whole(monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    Router(0.1).save("r.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError) as error:
        Router(0.2).save("r.json")
    assert (error.value.kind, Router.load("r.json")) == ("unwritable", Router(0.1))
