"""Users' ids, titles and labels, made safe to show."""

import re

# Control characters, line and paragraph separators, marks that reverse the direction of text,
# lone surrogates, and the two non-characters that XML refuses.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Text that cannot break a line or a plot's file, or steer the terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
