"""Surprise's `accuracy`. It is that very module, since a function added to it is a measure."""

import sys

from surprise import accuracy
from surprise.accuracy import *

sys.modules[__name__] = accuracy
