import pytest

from tests.support.kernel import started_kernel


@pytest.fixture
def kernel(server, tmp_path):
    """A real kernel with the extension loaded, pointed at the loopback server."""
    with started_kernel(cwd=tmp_path) as kernel:
        assert kernel.run("%load_ext dsh_notebook").ok
        yield kernel
