"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import os
import shlex
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

BOUNDS_CHECKS = os.environ.get("SURPRISE_EXT_BOUNDSCHECK") == "1"

# A fused multiply-add rounds once where Surprise rounds twice, which would cost bit parity.
# Nothing reads errno or the floating-point flags; saying so changes no value, and saves branches.
EXACT = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FAST = ["-O3", "-g0", "-funroll-loops"]
# The compiler follows the last of two flags. So CFLAGS can override our speed, but not our digits.
CHOSEN = shlex.split(os.environ.get("CFLAGS", ""))
FLAGS = [] if sys.platform == "win32" else [*FAST, *CHOSEN, *EXACT]

extensions = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=FLAGS)
    for path in sorted(Path("surprise_ext").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        # One folder for each setting, so that neither build picks up the other's C files.
        build_dir="build/checked" if BOUNDS_CHECKS else "build/unchecked",
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDS_CHECKS,
            "initializedcheck": BOUNDS_CHECKS,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
