from contextlib import ExitStack

import pytest

from tests.serve.support import running_proxy, running_upstream


@pytest.fixture(scope="package")
def shared_upstream():
    with running_upstream() as server:
        yield server


@pytest.fixture
def upstream(shared_upstream):
    shared_upstream.reset()
    return shared_upstream


@pytest.fixture(scope="package")
def shared_proxy(shared_upstream, tmp_path_factory):
    with running_proxy(shared_upstream.url, tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy


@pytest.fixture
def proxy(shared_proxy, upstream):
    """A proxy with the default flags, which many tests share."""
    return shared_proxy


@pytest.fixture
def start_proxy(upstream, tmp_path):
    """Starts a proxy for one test, with the store that the test's own `dsh` uses."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(running_proxy(upstream.url, tmp_path / "home", *flags))
