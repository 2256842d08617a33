"""Drafts, turns, and who may read a file."""

import errno
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from surprise_ext._core import files, memory

on_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX locks and permissions")
WRITER = """
import sys
from surprise_ext._core import files

def write(draft):
    with open(draft, "w") as file:
        file.write("slow")
    print(flush=True)
    sys.stdin.readline()

files.write_whole(sys.argv[1], write)
"""


@pytest.fixture
def target(tmp_path):
    (tmp_path / "m").write_text("old")
    return tmp_path / "m"


@pytest.fixture
def other_group():
    groups = [4321] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    return groups[0] if groups else pytest.skip("this account has one group")


def write(path, text="new", **arguments):
    files.write_whole(path, lambda draft: Path(draft).write_text(text), **arguments)


def start_writer(path):
    line = [sys.executable, "-c", WRITER, str(path)]
    process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("name", ["m", "yesterday"])
def test_a_killed_writers_draft_is_removed(target, name):
    with start_writer(target.with_name(name)) as process:
        process.kill()
    assert "slow" in [path.read_text() for path in target.parent.iterdir()]
    write(target)
    assert os.listdir(target.parent) == ["m"]


def test_a_live_writers_draft_stays(target):
    with start_writer(target) as process:
        write(target)
        process.communicate(b"\n")
    assert process.returncode == 0
    assert target.read_text() == "slow"
    assert os.listdir(target.parent) == ["m"]


def test_a_draft_without_a_mark_goes_only_if_it_is_the_targets(target):
    target.with_name(".draft-0123abcd-m").touch()
    target.with_name(".draft-20240301-notes").touch()
    write(target)
    assert sorted(os.listdir(target.parent)) == [".draft-20240301-notes", "m"]


@on_posix
def test_no_update_is_lost_among_many_writers(target):
    def append(_):
        while True:
            version = files.version_of(target)
            with suppress(ValueError):
                return write(target, target.read_text() + "+", version=version)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(40)))
    assert target.read_text() == "old" + "+" * 40
    assert os.listdir(target.parent) == ["m"]


@on_posix
@pytest.mark.parametrize("locked", [".", "m"])
def test_a_callers_lock_does_not_block_the_write(target, locked):
    import fcntl

    descriptor = os.open(target.parent / locked, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        line = [sys.executable, "-c", WRITER, str(target)]
        subprocess.run(line, input=b"\n", capture_output=True, timeout=120, check=True)
    finally:
        os.close(descriptor)
    assert target.read_text() == "slow"


@on_posix
def test_without_locks_a_file_is_written_and_no_draft_is_taken(target, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def write_beside_another(draft):
        Path(draft).write_text("slow")
        write(target)

    monkeypatch.setattr("fcntl.flock", refuse)
    files.write_whole(target, write_beside_another)
    assert target.read_text() == "slow"


def test_a_long_name_in_any_script_is_written(tmp_path):
    write(path := tmp_path / ("é" * 125))
    assert path.read_text() == "new"


def mock_windows_reader(monkeypatch, n_refusals, meanwhile=lambda _: None):
    replace, refusals = os.replace, [PermissionError(errno.EACCES, "Access is denied")] * n_refusals

    def replace_unless_read(draft, target):
        if refusals:
            raise refusals.pop()
        replace(draft, target)

    monkeypatch.setattr(files, "IS_WINDOWS", True)
    monkeypatch.setattr(os, "replace", replace_unless_read)
    monkeypatch.setattr(files.time, "sleep", meanwhile)


def test_windows_waits_for_a_reader(target, monkeypatch):
    mock_windows_reader(monkeypatch, 3)
    write(target)
    assert target.read_text() == "new"


def test_windows_gives_up_on_a_reader_that_stays(target, monkeypatch):
    mock_windows_reader(monkeypatch, 100)
    with pytest.raises(PermissionError):
        write(target)
    assert target.read_text() == "old"
    assert os.listdir(target.parent) == ["m"]


def test_windows_notices_another_job_while_it_waits(target, monkeypatch):
    mock_windows_reader(monkeypatch, 1, lambda _: target.write_text("the other job's"))
    with pytest.raises(ValueError, match="replaced by another command"):
        write(target, version=files.version_of(target))


@on_posix
def test_a_replaced_file_keeps_its_group(target, other_group):
    os.chown(target, -1, other_group)
    target.chmod(0o640)
    write(target, mode=0o600)
    assert target.stat().st_gid == other_group
    assert mode(target) == 0o640


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give it away")
def test_root_keeps_the_owner(target):
    os.chown(target, 4321, -1)
    write(target)
    assert target.stat().st_uid == 4321


@on_posix
def test_a_group_that_cannot_be_kept_is_not_locked_out(target, other_group, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    os.chown(target, -1, other_group)
    monkeypatch.setattr(os, "chown", refuse)
    target.chmod(0o640)
    with pytest.raises(PermissionError, match="Join the group"):
        files.check_writable(str(target))
    target.chmod(0o664)
    write(target)
    assert mode(target) == 0o644


@on_posix
def test_a_folders_group_does_not_get_the_rights_of_ours(tmp_path, other_group):
    os.chown(tmp_path, -1, other_group)
    tmp_path.chmod(0o2770)
    write(tmp_path / "m", mode=0o640)
    assert mode(tmp_path / "m") == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's access lists")
def test_a_replaced_file_keeps_its_access_list(target):
    """As after `setfacl -m u:4321:r` on a file of mode 0600."""
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    granted = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(target, files.ACCESS_LIST, granted)
    except OSError:
        pytest.skip("this drive has no access lists")
    write(target)
    assert os.getxattr(target, files.ACCESS_LIST) == granted
    assert files.mode_of(target) == 0o600


@pytest.mark.parametrize(
    ("controller", "limit", "used", "prefix"),
    [("", "max", "current", ""), ("memory", "limit_in_bytes", "usage_in_bytes", "total_")],
)
def test_a_containers_page_cache_is_free(tmp_path, monkeypatch, controller, limit, used, prefix):
    (group := tmp_path / controller).mkdir(exist_ok=True)
    (group / f"memory.{limit}").write_text("1000\n")
    (group / f"memory.{used}").write_text("990\n")
    stats = {"active_file": 700, "inactive_file": 50, "shmem": 100}
    (group / "memory.stat").write_text("".join(f"{prefix}{k} {n}\n" for k, n in stats.items()))
    (tmp_path / "own").write_text(f"0:{controller}:/\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    assert memory.available_bytes() == 760
