"""Writing a file so that a failure never costs the earlier one."""

import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

ANY_MODE = 0o666
DRAFT = ".draft-"  # then eight characters, a dash and the target's name
_STREAMS = ("/dev/fd/", "/dev/std", "/proc/")  # they may lead to a file, but not one to replace


def is_stream(path: str) -> bool:
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or os.path.abspath(path).startswith(_STREAMS)


def mode_of(*paths: str | None) -> int:
    """Return the permissions of a new file that is no more readable than any of these."""
    mode = ANY_MODE
    for path in (os.path.expanduser(path) for path in paths if path):
        if os.path.isdir(path) or (os.path.exists(path) and not is_stream(path)):
            status = os.stat(path)
            is_own_group = sys.platform == "win32" or status.st_gid == os.getegid()
            others = status.st_mode & 0o006  # to another group's file, our group is among those
            mode &= 0o600 | others | (status.st_mode & 0o060 if is_own_group else others << 3)
    return mode


def version_of(path: str) -> tuple[int, ...]:
    """Return a value that changes when the file is replaced."""
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()


@contextmanager
def draft_of(target: str, mode: int = 0o600) -> Iterator[str]:
    """Yield the name of a new, empty file beside the target. It is removed afterwards."""
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f"{DRAFT}{secrets.token_hex(4)}-{name[-200:]}")
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    try:
        yield draft
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def write_whole(
    path: Any, write: Callable[[str], Any], mode: int = ANY_MODE, version: Any = None
) -> None:
    """Call `write` with a draft's name, and rename the draft when it is complete.

    A new file gets at most `mode`, and a replaced one keeps its own. With a `version`, the target
    must still have it.
    """
    if is_stream(path := os.path.expanduser(os.fsdecode(path))):
        write(path)
        return
    target = os.path.realpath(path)
    kept = stat.S_IMODE(os.stat(target).st_mode) if os.path.exists(target) else None
    named = os.path.join(os.path.dirname(target), os.path.basename(path))  # its suffix counts
    with draft_of(named, mode if kept is None else 0o600) as draft:
        write(draft)
        with open(draft, "rb+") as file:
            os.fsync(file.fileno())
        if kept is not None:
            os.chmod(draft, kept)
        with _locked(os.path.dirname(target)):
            if version is not None and version_of(target) != version:
                raise ValueError(
                    f"{path} was replaced by another command meanwhile, so nothing was written. "
                    "Run this one again."
                )
            os.replace(draft, target)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Keep other writers out between a check and a rename, where the system can."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network drives have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
