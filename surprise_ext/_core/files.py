"""Writing a file so that a failure never costs the earlier one."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .drafts import PRIVATE, draft_of, take_turn

ANY_MODE = 0o666
IS_WINDOWS = sys.platform == "win32"
RENAME_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 3.2)  # seconds; a reader is done by then
ACCESS_LIST = "system.posix_acl_access"  # where Linux keeps what setfacl grants
_STREAMS = ("/dev/fd/", "/dev/std", "/proc/")  # they may lead to a file, but not one to replace


def is_stream(path: str) -> bool:
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or os.path.abspath(path).startswith(_STREAMS)


def mode_of(*paths: Any) -> int:
    """Return the permissions of a new file of our group that is no more readable than these."""
    mode = ANY_MODE
    for path in (os.path.expanduser(os.fsdecode(path)) for path in paths if path):
        if os.path.isdir(path) or (os.path.exists(path) and not is_stream(path)):
            status = os.stat(path)
            allowed = status.st_mode | PRIVATE
            # With an access list, the group's bits are only the most that the list may grant.
            if not _is_own_group(status) or _read_access_list(path):
                allowed = _without_group_rights(allowed)
            mode &= allowed
    return mode


def _is_own_group(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_gid == os.getegid()


def _without_group_rights(mode: int) -> int:
    """Return a mode under which the group may do no more than everybody."""
    others = mode & stat.S_IRWXO
    return mode & (~stat.S_IRWXG | others << 3)


def _read_access_list(path: str) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):  # it has none, or the drive knows none
            return os.getxattr(path, ACCESS_LIST)
    return None


def version_of(path: str) -> tuple[int, ...]:
    """Return a value that changes when the file is replaced."""
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()


def check_writable(path: str) -> None:
    """Raise the OSError that `write_whole` would meet for lack of rights."""
    target = os.path.realpath(path)
    with draft_of(target) as draft:
        if os.path.exists(target):
            _copy_access(target, draft)


def write_whole(
    path: Any, write: Callable[[str], Any], mode: int = ANY_MODE, version: Any = None
) -> None:
    """Call `write` with a draft's name, and rename the draft when it is complete.

    A new file gets at most `mode`, and a replaced one keeps its readers. With a `version`, the
    target must still have it.
    """
    if is_stream(path := os.path.expanduser(os.fsdecode(path))):
        write(path)
        return
    target = os.path.realpath(path)
    named = os.path.join(os.path.dirname(target), os.path.basename(path))  # its suffix counts
    if os.path.exists(target):
        draft_mode = PRIVATE
    elif _gets_own_group(os.path.dirname(target)):
        draft_mode = mode
    else:
        draft_mode = _without_group_rights(mode)
    with draft_of(named, draft_mode) as draft:
        write(draft)
        with open(draft, "rb+") as file:
            os.fsync(file.fileno())
        if os.path.exists(target):
            _copy_access(target, draft)
        with take_turn(target, mode):
            for pause in (*RENAME_PAUSES, None):
                if version is not None and version_of(target) != version:
                    raise ValueError(
                        f"{path} was replaced by another command meanwhile, so nothing was "
                        "written. Run this one again."
                    )
                try:
                    os.replace(draft, target)
                    return
                except PermissionError:  # Windows cannot replace a file while it is being read
                    if pause is None or not IS_WINDOWS:
                        raise
                    time.sleep(pause)


def _gets_own_group(folder: str) -> bool:
    """Return whether a new file there has our group. Under setgid or BSD it has the folder's."""
    status = os.stat(folder)
    is_inherited = sys.platform != "linux" or bool(status.st_mode & stat.S_ISGID)
    return _is_own_group(status) or not is_inherited


def _copy_access(target: str, draft: str) -> None:
    """Give the draft the target's owner, group, mode and access list, as far as we may."""
    status = os.stat(target)
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only to a group of ours
            os.chown(draft, -1, status.st_gid)
        if os.stat(draft).st_gid != status.st_gid:
            if mode & stat.S_IRGRP and not mode & stat.S_IROTH:
                raise PermissionError(
                    errno.EPERM,
                    f"its group, {status.st_gid}, could no longer read it, as this account is not "
                    "in that group. Join the group, or remove the file",
                )
            mode = _without_group_rights(mode)
    if sys.platform == "linux":
        if access_list := _read_access_list(target):
            os.setxattr(draft, ACCESS_LIST, access_list)
        elif _read_access_list(draft):  # from the folder's default
            os.removexattr(draft, ACCESS_LIST)
    os.chmod(draft, mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only root can give a file away
            os.chown(draft, status.st_uid, -1)
