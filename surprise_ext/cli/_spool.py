"""A table in bands of rows, which wait on disk so that memory holds one at a time."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from .._core.lazy import pd


class Spool:
    """Bands that can be read several times, since the last may decide how the first is written.

    The latest band stays in memory, so a table of one band needs no file.
    """

    def __init__(
        self, file: IO[bytes] | None, n_stored: int, last: pd.DataFrame, n_rows: int
    ) -> None:
        self._file, self._n_stored = file, n_stored
        self.last, self.n_rows = last, n_rows

    def __iter__(self) -> Iterator[pd.DataFrame]:
        if self._file is not None:
            self._file.seek(0)
            for _ in range(self._n_stored):
                yield pickle.load(self._file)
        yield self.last


@contextmanager
def spool(bands: Iterable[pd.DataFrame], folder: str | None) -> Iterator[Spool]:
    """Keep the bands in a private file without a name, which even a killed job leaves nothing of.

    An empty band has no types to speak of, and is kept only if there is no other.
    """
    with ExitStack() as stack:
        bands = iter(bands)
        file, n_stored, last = None, 0, next(bands)
        n_rows = len(last)
        for band in bands:
            n_rows += len(band)
            if band.empty:
                continue
            if not last.empty:
                file = file or stack.enter_context(tempfile.TemporaryFile(dir=folder))
                pickle.dump(last, file, pickle.HIGHEST_PROTOCOL)
                n_stored += 1
            last = band
        yield Spool(file, n_stored, last, n_rows)
