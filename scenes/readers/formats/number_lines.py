"""Numbers from the lines of a large text file, without a Python object for each."""

import numpy as np

from navol.arrays import Array, Floats, kernel

NEWLINE, SPACE = b"\n "


def number_lines(text: bytes) -> tuple[Floats, Array]:
    """All the numbers in a text, and how many stand on each line that is not blank."""
    counts = _words_per_line(np.frombuffer(text, np.uint8), text.count(b"\n") + 1)
    try:
        values = np.fromstring(text, sep=" ") if len(counts) else np.empty(0)
    except ValueError:
        values = np.empty(0)
    if len(values) != counts.sum():
        raise ValueError("it has text where numbers should be")
    return values, counts


@kernel
def _words_per_line(text: Array, most_lines: int) -> Array:
    counts = np.zeros(most_lines, np.int64)
    line = 0
    within = False
    for byte in text:
        if byte > SPACE and not within:
            counts[line] += 1
        within = byte > SPACE
        if byte == NEWLINE and counts[line]:
            line += 1
    return counts[counts > 0]
