"""What holds for the tests and the notebooks alike."""

import inspect
import os
import tempfile

import pytest

from tests.support.tour import Tour

# With every test that starts a kernel, these are what `pytest -m pins` runs, on Colab's versions.
ON_PINS = ("notebooks/en/", "tests/notebook/", "tests/lab/tuner/", "tests/config/", "tests/api/")
MOST_WORKERS = 8


def pytest_configure(config):
    # Notebooks run in kernels that no fixture reaches, so a developer's key and store are hidden here.
    home, environment = tempfile.TemporaryDirectory(ignore_cleanup_errors=True), pytest.MonkeyPatch()
    environment.setenv("DEEPSEEK_API_KEY", "")
    environment.setenv("DSH_NOTEBOOK_LANGUAGE", "en")
    environment.setenv("DSH_NOTEBOOK_HOME", home.name)
    config.add_cleanup(home.cleanup)
    config.add_cleanup(environment.undo)
    config.pluginmanager.register(Tour())


def pytest_xdist_auto_num_workers(config):
    """None for named files. Else one more than there are cores, as tests often wait for a kernel."""
    return 0 if config.option.file_or_dir else min((os.cpu_count() or 1) + 1, MOST_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(ON_PINS) or _starts_a_kernel(item):
            item.add_marker("pins")
    # Workers take files in this order, and the slowest must not come last.
    items.sort(key=lambda item: not hasattr(getattr(item, "module", None), "jupyterlab"))


def _starts_a_kernel(item):
    if not isinstance(item, pytest.Function):
        return False
    return (
        "kernel" in item.fixturenames or "started_kernel" in inspect.unwrap(item.function).__code__.co_names
    )
