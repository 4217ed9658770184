import io
import os
import re
import sys
import types
from dataclasses import dataclass
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsh_notebook.attach.attachments import attachment_notes
from dsh_notebook.attach.scrubbing import Scrubber
from dsh_notebook.attach.shown import bundle_text
from dsh_notebook.attach.sources import attach_file, attach_value
from dsh_notebook.text.redact import Redactor
from tests.support.server import KEY

PASSWORD = "plum tart"
TOKEN = "ghp_" + "a1B2" * 9
USERS = {"user": ["ann", "bob"] * 15, "password": [PASSWORD] * 30, "age": [31, 42] * 15}


@dataclass
class Config:
    host: str
    password: str


def kinds(attachment):
    return [note.kind for note in attachment_notes([attachment])]


def test_an_object_sends_only_what_its_repr_shows():
    class Client:
        def __init__(self):
            self.harmless_looking = PASSWORD

    class Vault(dict):
        def __repr__(self):
            return "<Vault>"

    for value in (Client(), Vault(a=PASSWORD)):
        assert PASSWORD not in attach_value("client", value, Redactor()).text


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("password", PASSWORD),
        ('os.environ["DB_PASSWORD"]', PASSWORD),
        ("token", "Zx81kQp7Lm42Vb9T"),
        ("config", Config("db", PASSWORD)),
        ("config", {"db": {"密码": PASSWORD}, "token": "Zx81kQp7Lm42Vb9T"}),
        ("headers", [("Authorization", PASSWORD)]),
        ("url", "postgres://ann:plum@db/sales"),
        ("df", pd.DataFrame(USERS)),
        ("df", pl.DataFrame(USERS)),
        ("df", {"users": pd.DataFrame(USERS).set_index("password")}),
        ("df", pd.DataFrame({"note": [TOKEN] * 30, "token": ["Zx81kQp7Lm42Vb9T"] * 30})),
        ("df", pd.DataFrame({"settings": [{"password": PASSWORD}] * 30})),
        ("row", pd.DataFrame(USERS).iloc[0]),
        ("records", pd.DataFrame(USERS).to_records()),
        ("array", np.array([TOKEN])),
    ],
    ids=range(15),
)
def test_a_secret_in_a_value_is_redacted_and_noted(label, value):
    attachment = attach_value(label, value, Redactor())
    assert not any(secret in attachment.text for secret in ("plum", TOKEN[:12], "Zx81"))
    assert kinds(attachment) == ["attached", "redacted"]


def test_the_environment_goes_without_its_secrets(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    assert PASSWORD not in attach_value("os.environ", os.environ, Redactor()).text


def test_ordinary_data_is_untouched():
    frame = pd.DataFrame({"token": ["the", "password"] * 15, "key": range(30), "has_password": True})
    attachment = attach_value("df", frame, Redactor())
    assert "'the' (15), 'password' (15)" in attachment.text and kinds(attachment) == ["attached"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f'HOST=ann\nDB_PASSWORD="{PASSWORD}"\n'),
        ("users.csv", f"Users\n\nuser;password;age\nann;{PASSWORD};31\n"),
        ("turned.csv", f",0,1\nuser,ann,bob\npassword,{PASSWORD},plum\nage,31,42\n"),
        ("users.json", pd.DataFrame(USERS).rename(columns={"password": "密码"}).to_json()),
        ("users.html", pd.DataFrame(USERS).to_html()),
        ("form.csv", "服务器,db1,端口,22\n账号,ann,密码,Xq7!plum9"),
        ("notes.csv", "key,value,note\nuser,ann,\npassword,plum2024,prod"),
        ("import.csv", f"姓名,密码（必填）,年龄\nann,{PASSWORD},31"),
        ("grouped.csv", f"login,,other\nuser,password,age\nann,{PASSWORD},31"),
        ("keys.csv", f"user,api_key\nann,{PASSWORD}"),
        ("settings.tsv", f"host\tann\npassword\t{PASSWORD}\n"),
    ],
)
def test_a_secret_in_a_file_is_redacted_and_noted(name, text, encoding):
    Path(name).write_text(text, encoding=encoding)
    attachment = attach_file(name, Redactor())
    assert "plum" not in attachment.text and "ann" in attachment.text
    assert kinds(attachment) == ["attached", "redacted"]


@pytest.fixture
def notebook(monkeypatch):
    """The user's variables."""
    monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
    return vars(main)


def wide(frame):
    with pd.option_context("display.unicode.east_asian_width", True):
        return repr(frame)


ODD = ["Xq7!plum9", "swordfish", 'it\'s, "so"', "芝麻开门", "p/w\\d 9x", "739184", "Zk" + "9fQ2" * 30]
FORMS = [
    repr,
    wide,
    lambda df: df.T,
    lambda df: repr(df.T),
    lambda df: df.to_csv(),
    lambda df: repr(df.to_csv()),
    lambda df: df.T.to_csv(),
    lambda df: df.to_dict(),
    lambda df: str(df.to_dict()),
    lambda df: str(df.to_dict("split")),
    lambda df: df.to_json(orient="values"),
    lambda df: df.to_html(),
    lambda df: df.to_numpy(),
    lambda df: df.to_numpy().tolist(),
    lambda df: df.melt(),
    lambda df: repr(df.iloc[1]),
    lambda df: repr(pl.from_pandas(df)),
]


@pytest.mark.parametrize("name", ["password", "密码"])
@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
def test_a_secret_column_is_hidden_in_every_form(notebook, name, form):
    notebook["df"] = frame = pd.DataFrame({"user": ["bob", "bob", "张三", *"defg"], name: ODD})
    text = attach_value("value", form(frame), Redactor()).text
    assert not re.search(r"plum|fish|so\b|芝麻|9x|7391|9fQ2", text) and "bob" in text


@pytest.mark.parametrize("form", ["to_csv", "to_dict", "to_json", "to_html", "transpose"])
def test_a_frame_that_no_variable_holds_still_names_its_secrets(form):
    assert "plum" not in attach_value("value", getattr(pd.DataFrame(USERS), form)(), Redactor()).text


def test_a_displayed_frame_needs_no_variable():
    frame = pd.DataFrame(USERS)
    for plain in (repr(frame), "<Styler at 0x7f>"):
        text = bundle_text({"text/plain": plain, "text/html": frame.to_html()}, Scrubber(Redactor()))
        assert "plum" not in text and "ann" in text and "31" in text


def test_a_styled_frame_keeps_its_columns_under_a_merged_heading():
    frame = pd.DataFrame({("2023", "low"): [1], ("2023", "high"): [2], ("2024", "low"): [3]})
    lines = bundle_text({"text/html": frame.style.to_html()}, Scrubber(Redactor())).split("\n")
    assert [line.split("|")[-1].strip() for line in lines] == ["2024", "low", "3"]
    assert len({line.count("|") for line in lines}) == 1


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("secret", ["pw-{}", "7{:06}"])
def test_any_row_of_a_long_column_is_hidden(notebook, library, secret):
    values = [secret.format(row) for row in range(20_000)]
    notebook["df"] = library.DataFrame({"password": [int(v) if v.isdigit() else v for v in values]})
    text = Scrubber(Redactor()).printed(f"  id password\n  9001 {values[9001]}")
    assert text == "  id password\n  9001 [secret]"


def test_a_short_password_leaves_ordinary_text_alone(notebook):
    frame = pd.DataFrame({"role": ["admin", "guest", "guest"], "password": ["1", "admin", "123456"]})
    notebook.update(df=frame, password="admin", api_key="1", pwd="/home/ann", db_password="password")
    text = "admin logged in 1 time from /home/ann: 0.123456, 91234567"
    assert Scrubber(Redactor()).printed(text) == text
    assert "0,admin,[secret]\n1,guest,[secret]" in attach_value("df", frame, Redactor()).text
    assert "password,[secret],[secret]" in attach_value("df", frame.T, Redactor()).text
    assert "admin" not in Scrubber(Redactor()).printed(repr(frame["password"]))


def test_a_secret_named_once_is_hidden_everywhere_and_before_the_cut(notebook):
    notebook["config"] = {"db": Config("db", "tiger-lily")}
    text = 'connect(password="Xq7!plum9")\n'.ljust(66_665, "y") + "Xq7!plum9" + "y" * 10**5 + " tiger-lily"
    assert not re.search("Xq|plum|tiger", attach_value("log", text, Redactor()).text)


@pytest.mark.parametrize(
    "text",
    [
        "pw,account_key,prior_authorization\n0.53125,9f8e7d6c5b4a3f2e,approved",
        "topic,reply\n重置密码,see-the-manual\nPW,Palau Islands",
        "field,type\nuser,varchar(64)\npassword,varchar(64)",
        "id,topic,reply\n1,密码,see-the-manual",
        "Type your name, password\nand then, press Enter",
        "login(user,password,host)\nprint(first,second,third)",
    ],
)
def test_what_only_resembles_a_secret_is_sent(text):
    assert attach_value("text", text, Redactor()).text == text
    if "password" not in text and "\n1,密码" not in text:
        assert kinds(attach_value("df", pd.read_csv(io.StringIO(text)), Redactor())) == ["attached"]


def test_ids_stay_in_records_and_a_late_variable_is_still_read(notebook):
    notebook.update({f"_i{number}": "x" for number in range(5000)}, api_key="tiger-lily")
    text = attach_value("rows", [{"account_key": "9f8e7d6c5b4a3f2e", "note": "tiger-lily"}], Redactor()).text
    assert "9f8e7d6c5b4a3f2e" in text and "tiger" not in text


def test_a_secret_is_hidden_above_the_place_that_names_it():
    cells = [nbformat.v4.new_code_cell(code) for code in ("log_in('Xq7!plum9')", "password = 'Xq7!plum9'")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "old.ipynb")
    assert "log_in('[secret]')" in attach_value("old", Path("old.ipynb"), Redactor()).text


def test_with_redact_off_only_our_keys_go(client):
    attach = {"df": pd.DataFrame(USERS), "password": PASSWORD, "env": f"DB_PASSWORD=tiger99 {TOKEN} {KEY}"}
    text = client.ask("hi", attach=attach, redact=False, dry_run=True).body["messages"][-1]["content"]
    assert "[secret]" not in text and KEY not in text and f"tiger99 {TOKEN}" in text


@pytest.mark.parametrize("index", [[0, 1], ["ana", "bo"]])
def test_a_frame_that_only_a_calling_function_holds_is_known(client, index):
    users = pd.DataFrame({"city": ["北京", "上海"], "密码": ["Xq7!plum9", "hunter22"]}, index=index)
    with pd.option_context("display.unicode.east_asian_width", True):
        for value in (users.to_dict(), users.to_dict("list"), str(users), str(users.T)):
            sent = str(client.ask("hi", attach=value, dry_run=True).body)
            assert "北京" in sent and "plum9" not in sent and "hunter22" not in sent


def test_a_column_given_as_a_dict_is_hidden_by_its_name(client):
    assert "abc" not in str(client.ask("hi", attach={"密码": {"ana": "abc"}}, dry_run=True).body)
