import errno
import os
import stat
import subprocess
import sys

import pytest

from shrinkwise.atomic import replacing


def write(path, text, failure=None):
    with replacing(path) as temporary:
        temporary.write_text(text)
        if failure:
            raise failure


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    return path


def test_the_new_content_replaces_the_old_and_nothing_else_remains(old):
    write(old, "new")
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_leaves_the_folder_as_it_was(old, failure):
    for path in (old, old.with_name("other.csv")):
        with pytest.raises(type(failure)):
            write(path, "half", failure)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_symbolic_link_stays_a_link(old):
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write(link, "new")
    assert link.is_symlink()
    assert old.read_text() == "new"


def test_a_private_file_stays_private(old):
    old.chmod(0o600)
    write(old, "new")
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


def test_a_new_file_gets_the_usual_permissions(old):
    write(old.with_name("new.csv"), "new")
    assert old.with_name("new.csv").stat().st_mode == old.stat().st_mode


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/table\.csv"):
        write(tmp_path / "absent" / "table.csv", "new")
    with pytest.raises(IsADirectoryError):
        write(tmp_path, "new")


def test_a_named_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe, "new")
        assert reader.read() == "new"
    assert pipe.is_fifo()


def test_standard_output_that_the_shell_appends_to_a_file_keeps_what_is_there(old):
    code = "from shrinkwise.atomic import replacing\nwith replacing('/dev/stdout') as t: t.write_text(' new')"
    with old.open("a") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert old.read_text() == "old new"
