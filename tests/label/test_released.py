import json
import shutil
from pathlib import Path

import pytest

import dsh_notebook as dsh
from tests.label.released_calls import CALLS, URL
from tests.support.server import KEY

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize("key", [KEY, None])
@pytest.mark.parametrize("name", CALLS)
def test_a_table_that_0ad1209_stored_replays_with_no_request(name, key, monkeypatch):
    sent = []
    monkeypatch.setattr("socket.socket.connect", lambda self, address: sent.append(address))
    store = shutil.copy(RELEASED / "labels-0ad1209.sqlite", "labels.sqlite")
    table = dsh.label(*CALLS[name], base_url=URL, api_key=key, store=store, retries=0)
    then = json.loads((RELEASED / "labels-0ad1209.json").read_text(encoding="utf-8"))[name]
    assert (table.attrs["level"], table.to_csv(lineterminator="\n"), sent) == (then["level"], then["csv"], [])
