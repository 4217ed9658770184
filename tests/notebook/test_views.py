"""The live views, fed with events."""

import pytest

import dsh_notebook as dsh
from dsh_notebook.chat import events
from dsh_notebook.chat.reply import Ending
from dsh_notebook.display.status import decision_parts
from dsh_notebook.notebook import outputs
from dsh_notebook.notebook.terminal import TerminalView
from dsh_notebook.notebook.view import ReplyView

ENGLISH = "This is a sentence that is written in plain English."


class Page:
    """A cell's outputs, in order."""

    def __init__(self):
        self.outputs, self.sent = {}, 0

    def show(self, bundle, metadata, transient, update):
        self.outputs[transient["display_id"]] = bundle
        self.sent += len(str(bundle))

    @property
    def lines(self):
        return [bundle["text/plain"] for bundle in self.outputs.values() if bundle["text/plain"]]


@pytest.fixture
def page(monkeypatch):
    page = Page()
    monkeypatch.setattr(outputs, "show", page.show)
    monkeypatch.setattr(outputs, "_CHARACTERS_A_SECOND", float("inf"))
    return page


def reply(**fields):
    return dsh.Reply(dsh.route("hi"), Ending(fields.pop("status", "complete")), **fields)


def started(view):
    view.watch(events.Started(reply()))
    return view.watch


def test_a_stall_shows_below_the_text_and_goes_when_text_comes(page):
    watch = started(ReplyView(translating=False))
    watch(events.Answering("first"))
    watch(events.Waiting(1))
    assert page.lines == ["first"]
    watch(events.Waiting(12))
    watch(events.Answering(""))
    assert "12 s" in page.lines[1]
    more = "\n\n" + "word " * 100 + "\n\nlast\nline"
    watch(events.Answering(more))
    assert "".join(page.lines) == "first" + more and len(page.lines) == 2
    watch(events.Finished(reply()))
    assert page.lines[-1].startswith(dsh.route("hi").level)


def test_a_pending_translation_leaves_the_window_to_the_chinese(page):
    watch = started(ReplyView(translating=True))
    watch(events.Thinking("已经译好的一段。\n\n", ENGLISH * 40, "more"))
    [html] = (bundle["text/html"] for bundle in page.outputs.values())
    assert "已经译好" in html and "translating" in html and html.count("sentence") <= 2


@pytest.mark.parametrize("view", [ReplyView, TerminalView])
def test_a_rejected_answer_stays_above_the_next_try(page, capsys, view):
    watch = view(translating=False).watch
    rejected = dsh.Note("invalid-answer", "Not a label.", "Asking again.")
    for answer, ending in (("wrong", {"status": "failed", "error": rejected}), ("right", {})):
        watch(events.Started(reply()))
        watch(events.Waiting(0))
        watch(events.Thought(f"想 {answer}", f"想 {answer}"))
        watch(events.Answering(f"{answer}!", last=True))
        watch(events.Finished(reply(**ending)))
        if ending:
            watch(events.Retrying(rejected))
    shown = "\n".join(page.lines) + capsys.readouterr().out
    places = [shown.index(words) for words in ("想 wrong", "wrong!", "Not a label", "想 right", "right!")]
    assert places == sorted(places) and "waiting" not in shown


def test_the_window_costs_the_same_however_long_the_reasoning(page):
    watch = started(ReplyView(translating=False))
    watch(events.Thinking("想" * 1_000_000, "最后", "最后"))
    assert "最后" in str(page.outputs) and page.sent < 3000


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ("Debug this crash", {"debugging": True}, "debugging"),
        ("rename x to y", {}, "small edit"),
        ("rename x to y", {"errors": 3}, "error"),
        ("continue", {"previous": "max"}, "previous"),
    ],
)
def test_the_reason_is_a_few_plain_words(prompt, options, words):
    _, why = decision_parts(dsh.Router().route(prompt, **options))
    assert words in why and len(why.split()) <= 6
