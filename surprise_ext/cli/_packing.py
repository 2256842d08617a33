"""Packing one finished file. Each function takes its path, its name inside, and the destination."""

import bz2
import gzip
import lzma
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from typing import Any

from .._core.lazy import pa


def _copy(path: str, stream: Any) -> None:
    with open(path, "rb") as file:
        shutil.copyfileobj(file, stream)


def _pack_gzip(path: str, name: str, destination: str) -> None:
    with open(destination, "wb") as file, gzip.GzipFile(name, "wb", fileobj=file) as stream:
        _copy(path, stream)


def _pack_bzip2(path: str, name: str, destination: str) -> None:
    with bz2.open(destination, "wb") as stream:
        _copy(path, stream)


def _pack_xz(path: str, name: str, destination: str) -> None:
    with lzma.open(destination, "wb") as stream:
        _copy(path, stream)


def _pack_zstd(path: str, name: str, destination: str) -> None:
    with open(destination, "wb") as file, pa.CompressedOutputStream(file, "zstd") as stream:
        _copy(path, stream)


def _pack_zip(path: str, name: str, destination: str) -> None:
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, name)


def _pack_tar(path: str, name: str, destination: str) -> None:
    with tarfile.open(destination, "w|") as archive:
        archive.add(path, name)


PACKERS: dict[str, Callable[[str, str, str], None]] = {
    ".gz": _pack_gzip,
    ".bz2": _pack_bzip2,
    ".xz": _pack_xz,
    ".zst": _pack_zstd,
    ".zip": _pack_zip,
    ".tar": _pack_tar,
}
