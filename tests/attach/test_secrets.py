import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsh_notebook.attach.attachments import attach_file, attach_value, attachment_notes
from dsh_notebook.attach.scrubbing import Scrubber
from dsh_notebook.attach.shown import bundle_text
from dsh_notebook.text.redact import Redactor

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
        ("keys.csv", f"user,api_key\nann,{PASSWORD}"),
        ("settings.tsv", f"host\tann\npassword\t{PASSWORD}\n"),
    ],
)
def test_a_secret_in_a_file_is_redacted_and_noted(name, text, encoding):
    Path(name).write_text(text, encoding=encoding)
    attachment = attach_file(name, Redactor())
    assert "plum" not in attachment.text and "ann" in attachment.text
    assert kinds(attachment) == ["attached", "redacted"]


@pytest.mark.parametrize(
    "bundle",
    [
        {"text/plain": repr(pd.DataFrame(USERS))},
        {"text/plain": pd.DataFrame(USERS).set_index("user").to_string()},
        {"text/plain": repr(pd.DataFrame(USERS).iloc[0])},
        {"text/plain": repr(pl.DataFrame(USERS))},
        {"text/plain": "<Styler at 0x7f>", "text/html": pd.DataFrame(USERS).to_html()},
    ],
)
def test_a_frame_on_the_screen_loses_its_secret_column(bundle):
    scrub = Scrubber(Redactor())
    text = bundle_text(bundle, scrub)
    assert "plum" not in text and "tart" not in text and "ann" in text and "31" in text and scrub.count


def test_each_line_of_a_printed_frame_is_read_once():
    scrub = Scrubber(Redactor())
    scrub.printed(" a password\n" * 100)
    assert scrub.count == 99
