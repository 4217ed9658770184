import pytest

import dsh_notebook as dsh


@pytest.fixture
def read(tmp_path):
    """Write a file, and load it."""

    def read(name, content, saved_as="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(saved_as) if isinstance(content, str) else content)
        return dsh.load_tasks(name, **options)

    return read
