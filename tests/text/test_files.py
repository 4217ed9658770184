import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.text.files import decode, write_whole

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


SCRIPT = "# Read the table and print the mean of each column.\nprint(frame.mean())\n" * 200


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("你好", "gbk"),
        ("改名", "gbk"),
        ("Müller’s", "cp1252"),
        ("It’s 5°C, and Größe is “size”", "cp1252"),
        ("張三在臺北開會，討論預算", "gbk"),
        ("姓名,城市\r\n張三,臺北\r\n", "big5"),
        ("", "utf-8"),
        ("\x1b[31m好\x1b[0m", "utf-8"),
        *(("PASSWORD=密码\r\n", name) for name in ("utf-8-sig", "utf-16")),
        ('page = "<meta charset=gbk>"  # 网页', "utf-8"),
        *(pytest.param(SCRIPT + "# 打印平均值", name, id=name) for name in ("gbk", "utf-8", "utf-16")),
    ],
)
def test_text_reads_as_it_was_saved(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_what_is_not_text_is_refused():
    assert decode(bytes(range(256))) is None
    assert decode("这个文件被截断了".encode()[:-1]) is None


@given(st.text(st.characters(categories=["L", "N", "P", "Zs"])))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert decode(f"text: {text}".encode()) == f"text: {text}"
