"""Drafts: the hidden files that are renamed when complete, and that a killed job leaves behind.

A draft has an empty mark beside it, which its writer holds for as long as it lives. So a mark that
can be taken is a dead writer's. The lock is not on the folder or the target, which a caller may
hold through flock(1), nor on the draft, since a lock on an SMB drive would block its own writer.
"""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

PRIVATE = 0o600
MARK = ".writing"
TURN = "00000000"  # the token of the mark that all writers of one target share
LONGEST_NAME = 200  # bytes, so that a mark's name stays within 255
_DRAFT = re.compile(r"\.draft-[0-9a-f]{8}-(?P<name>.+)", re.DOTALL)


@contextmanager
def draft_of(target: str, mode: int = PRIVATE) -> Iterator[str]:
    """Yield the name of a new, empty file beside the target. It is removed afterwards."""
    remove_forgotten(target)
    draft = _name_draft(target, secrets.token_hex(4))
    with _hold(draft + MARK, mode):
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        try:
            yield draft
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)


@contextmanager
def take_turn(target: str, mode: int) -> Iterator[None]:
    """Keep the target's other writers out between a check and a rename, where the system can."""
    with ExitStack() as stack:
        with suppress(PermissionError):  # the mark is another account's, and may be a dead job's
            stack.enter_context(_hold(_name_draft(target, TURN) + MARK, mode))
        yield


def remove_forgotten(target: str) -> None:
    """Remove the drafts of dead writers from the target's folder."""
    folder = os.path.dirname(target)
    try:
        names = os.listdir(folder or os.curdir)
    except OSError:
        return
    for found in filter(None, map(_DRAFT.fullmatch, names)):
        path = os.path.join(folder, found[0])
        with suppress(OSError):  # it is held, or gone, or not ours to remove
            if path.endswith(MARK):
                _remove_unless_held(path)
            elif found["name"] == _short_name(target) and not os.path.exists(path + MARK):
                os.remove(path)


def _name_draft(target: str, token: str) -> str:
    return os.path.join(os.path.dirname(target), f".draft-{token}-{_short_name(target)}")


def _short_name(target: str) -> str:
    """Return the end of the name, since a writer may go by the suffix."""
    name = os.path.basename(target)
    while len(os.fsencode(name)) > LONGEST_NAME:
        name = name[1:]
    return name


if sys.platform == "win32":  # a file cannot be removed while it is open, and that is the lock

    @contextmanager
    def _hold(mark: str, mode: int) -> Iterator[None]:
        descriptor = os.open(mark, os.O_RDWR | os.O_CREAT, mode)
        try:
            yield
        finally:
            os.close(descriptor)
            with suppress(OSError):
                os.remove(mark)

    def _remove_unless_held(mark: str) -> None:
        os.remove(mark)
        os.remove(mark.removesuffix(MARK))

else:
    import fcntl

    @contextmanager
    def _hold(mark: str, mode: int) -> Iterator[None]:
        while True:
            with open(os.open(mark, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode), "rb") as file:
                with suppress(OSError):  # some network drives have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                if not _is_still_at(mark, file.fileno()):
                    continue  # it was removed before we had it
                try:
                    yield
                finally:
                    with suppress(OSError):
                        os.remove(mark)
                return

    def _remove_unless_held(mark: str) -> None:
        access = os.O_RDWR if os.access(mark, os.W_OK) else os.O_RDONLY  # NFS locks need the first
        with open(os.open(mark, access | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_still_at(mark, file.fileno()):
                with suppress(FileNotFoundError):
                    os.remove(mark.removesuffix(MARK))
                os.remove(mark)

    def _is_still_at(path: str, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.stat(path), os.fstat(descriptor))
        except FileNotFoundError:
            return False
