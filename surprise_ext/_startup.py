"""What cannot wait until the package's other modules are imported, which is on their first use.

Python refuses to import its thread pool once the main thread has ended, as it may have in a server.
We need that module, and so do pandas and pyarrow, so it is imported here.

Ctrl-C while the command is still importing ends it without a traceback. The package is imported
before any of the command's code can run, so this cannot wait for `main`. A program that imports
the package is left alone.
"""

import concurrent.futures.thread  # noqa: F401
import os
import signal
import sys
import threading
from typing import Any


def _is_the_command() -> bool:
    if sys.argv[:1] == ["-m"]:  # as it stands while Python looks for the module
        return sys.orig_argv[-len(sys.argv)] in ("surprise_ext", "-msurprise_ext")
    return os.path.basename((sys.argv or [""])[0]) in ("surprise-ext", "surprise-ext.exe")


def _leave(*_: Any) -> None:
    os._exit(130)  # an exception could be caught by the module that is being imported


def finish() -> None:
    """From here on, Ctrl-C is a KeyboardInterrupt again."""
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if (
    _is_the_command()
    and threading.current_thread() is threading.main_thread()
    and signal.getsignal(signal.SIGINT) is signal.default_int_handler
):
    signal.signal(signal.SIGINT, _leave)
