"""Notebooks run in kernels that no fixture reaches, so a developer's key and store are hidden here."""

import tempfile

import pytest


def pytest_configure(config):
    home, environment = tempfile.TemporaryDirectory(ignore_cleanup_errors=True), pytest.MonkeyPatch()
    environment.setenv("DEEPSEEK_API_KEY", "")
    environment.setenv("DSH_NOTEBOOK_LANGUAGE", "en")
    environment.setenv("DSH_NOTEBOOK_HOME", home.name)
    config.add_cleanup(home.cleanup)
    config.add_cleanup(environment.undo)
