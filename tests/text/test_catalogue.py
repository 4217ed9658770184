"""The Chinese catalogue is whole and current, and the check that says so finds each kind of fault."""

import re

import pytest

from scripts.translations import PACKAGE, PO_FILE, messages, problems, read, update

SOURCE = """
print(f"[{tr('Spent {cost:.2f}; see `%dsh usage`.', cost=cost)}]")
tr_plural("{n:,} task", "{n:,} tasks", n)
"""
CATALOGUE = """
msgid ""
msgstr "Plural-Forms: nplurals=1; plural=0;"

msgid "Spent {cost:.2f}; see `%dsh usage`."
msgstr "已花费 {cost:.2f}，详见 `%dsh usage`。"

msgid "{n:,} task"
msgid_plural "{n:,} tasks"
msgstr[0] "{n:,} 个任务"
"""


def translations():
    return [each.string[0] if each.pluralizable else each.string for each in messages(read(PACKAGE))]


def test_the_catalogue_is_whole_and_current():
    assert sorted(problems(PACKAGE)) == [], "Run `python scripts/translations.py`."


def test_chinese_has_full_width_punctuation_and_room_round_latin_letters():
    prose = {text: re.sub(r"\{[^{}]*\}|`[^`]*`|\[[^\[\]]*\]", "□", text) for text in translations()}
    cramped = re.compile(r"[一-鿿][,;:?!(A-Za-z0-9]|[一-鿿]\.(?!\w)|[,;:?!)A-Za-z0-9][一-鿿]|[，。；：] ")
    assert [text for text, words in prose.items() if cramped.search(words)] == []


@pytest.mark.parametrize("synonym", ["您", "令牌", "推理", "级别", "提供商", "秘钥", "成本", "回放"])
def test_an_idea_has_only_the_glossarys_term(synonym):
    assert [text for text in translations() if synonym in text] == []


@pytest.fixture
def package(tmp_path):
    (tmp_path / "code.py").write_text(SOURCE, "utf-8")
    (tmp_path / PO_FILE).parent.mkdir(parents=True)
    (tmp_path / PO_FILE).write_text(CATALOGUE, "utf-8")
    update(tmp_path)
    assert list(problems(tmp_path)) == []
    return tmp_path


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def kinds(package):
    return {kind for kind, _ in problems(package)}


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("tr_plural(", "tr('New words.'); tr_plural(", "missing"),
        ("tr_plural(", "print(", "stale"),
        ("tr_plural(", "tr(f'{n} words'); tr_plural(", "not a literal"),
        ("tr_plural(", "tr('Two ' + noun); tr_plural(", "not a literal"),
        ("cost=cost", "price=cost", "value not given"),
    ],
)
def test_a_fault_of_the_source_is_found(package, old, new, kind):
    edit(package / "code.py", old, new)
    assert kinds(package) == {kind}


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ('"{n:,} 个任务"', '""', "missing"),
        ("#, python-brace-format", "#, fuzzy", "fuzzy"),
        ("已花费 {cost:.2f}", "已花费 {费用:.2f}", "placeholders differ"),
        ("已花费 {cost:.2f}", "已花费 {cost}", "placeholders differ"),
        ("{n:,} 个", "{n:, 个", "placeholders differ"),
        ("详见 `%dsh usage`", "详见 `%dsh 用量`", "code differs"),
        ("个任务", "项任务", "not compiled"),
    ],
)
def test_a_fault_of_the_catalogue_is_found(package, old, new, kind):
    edit(package / PO_FILE, old, new)
    assert kinds(package) == {kind, "not compiled"}


def test_reworded_english_keeps_its_chinese_until_that_is_checked(package):
    edit(package / "code.py", "Spent", "You spent")
    update(package)
    assert kinds(package) == {"fuzzy"} and "已花费" in (package / PO_FILE).read_text("utf-8")


def test_moving_code_changes_no_file_and_nothing_of_the_machine_is_written(package):
    files = [package / PO_FILE, (package / PO_FILE).with_suffix(".mo")]
    before = [file.read_bytes() for file in files]
    edit(package / "code.py", "print", "\n\nprint")
    update(package)
    assert [file.read_bytes() for file in files] == before
    assert not re.search(rb"Date|@|python-format|" + re.escape(package.name.encode()), b"".join(before))
