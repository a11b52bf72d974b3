"""Finding the header among a file's first rows."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from fairjax.errors import InputError

ROWS = 50


class Header(NamedTuple):
    """How to know the header row: it is the first with the highest `score`, and any other row scores 0.

    `missing` is the error if no row scores, and `numeric` gives the columns of a header that may be read as numbers.
    """

    score: Callable[[list[str]], float]
    missing: str
    numeric: Callable[[list[str]], Collection[int]] = lambda row: ()

    def best(self, rows: Iterable[list[str]]) -> tuple[float, int]:
        """The header's score, and the number of rows above it."""
        # Three times in a row show that it is a result, and that the header is not to be found below.
        scores = [self.score(row) for row in itertools.takewhile(_no_result, itertools.islice(rows, ROWS))]
        return (max(scores), scores.index(max(scores))) if scores else (0, 0)

    def refusal(self, source: object, first: Sequence[str] | None) -> InputError:
        """The error for a file with no such header, given its first row that has any text."""
        if first is None:
            return InputError(f"{source} is empty.")
        if not _no_result(first):
            return InputError(
                f"{source} has no header: its first row is already a result, so its columns of times cannot be told "
                "apart. Add a first row that names them, as in Name, Start, Swim, Bike, Run or 5km, 10km, Finish."
            )
        return InputError(f"{source}: {self.missing}")


def _no_result(row: Sequence[str]) -> bool:
    return sum(bool(re.fullmatch(r"\s*\d{1,3}:\d\d:\d\d[\d.,\s]*", cell[:30])) for cell in row) < 3
