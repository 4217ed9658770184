import os

import pytest
from hypothesis import settings

from dsh_notebook import DeepSeek
from dsh_notebook.api.providers import PROVIDERS
from dsh_notebook.chat import fetch
from dsh_notebook.client import default_client
from dsh_notebook.text import language
from tests.support.server import KEY, loopback, new_run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, files or settings."""
    keys = [provider.key_variable for provider in PROVIDERS.values()]
    for name in [
        *keys,
        "DEEPSEEK_BASE_URL",
        *(name for name in os.environ if name.lower().endswith("_proxy")),
    ]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DSH_NOTEBOOK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    default_client().language = "auto"
    language.choose_language("auto")
    monkeypatch.setattr(language, "_wrote_chinese", False)
    vars(default_client()).update(vars(DeepSeek()), _trait_notifiers=default_client()._trait_notifiers)
    new_run()


@pytest.fixture
def server(monkeypatch):
    """A loopback DeepSeek, which the environment points to and has a key for."""
    with loopback() as server:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", server.url)
        monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
        yield server


@pytest.fixture
def client(server, monkeypatch):
    """A client of that server, which retries without waiting."""
    monkeypatch.setattr(fetch, "FIRST_RETRY_SECONDS", 0.001)
    client = DeepSeek()
    yield client
    client.close()
