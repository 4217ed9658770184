import os

import pytest

from dsh_notebook.text.files import write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def test_an_existing_file_is_replaced_only_when_asked(tmp_path):
    path = tmp_path / "任务.csv"
    write_whole(path, b"old", overwrite=False)
    with pytest.raises(FileExistsError):
        write_whole(path, b"new", overwrite=False)
    assert path.read_bytes() == b"old"
    write_whole(path, b"new", overwrite=True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


@posix
def test_a_save_that_fails_leaves_the_old_file_whole(tmp_path):
    import resource

    path = tmp_path / "tasks.csv"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_whole(path, bytes(10_000), overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@posix
def test_permissions_and_links_stay_and_a_new_file_is_like_any_other(tmp_path):
    path, link, usual = tmp_path / "path", tmp_path / "link", tmp_path / "usual"
    usual.touch()
    write_whole(path, b"old", overwrite=False)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    write_whole(link, b"new", overwrite=True)
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, b"new", 0o640)


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises((IsADirectoryError, PermissionError)):
        write_whole(tmp_path, b"new", overwrite=True)
