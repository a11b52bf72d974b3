"""Finding the header among a file's first rows."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.reading.faults import NoTableError

ROWS = 50
# The start of a time as a clock shows it, such as 25:10 or 1h04.
CLOCK = r"\s*\d+[:h']\d\d"


class Location(NamedTuple):
    """A header's score, which is 0 if there is none; its cells; and the number of rows above the first result."""

    score: float
    cells: list[str]
    above: int


class Header(NamedTuple):
    """How to know the header row: it is the first with the highest `score`, and any other row scores 0.

    `missing` is the error if no row scores, and `numeric` gives the columns of a header that may be read as numbers.
    `numbered` are the positions of the columns that the user has named by number. With those a file needs no header.
    """

    score: Callable[[list[str]], float]
    missing: str
    numeric: Callable[[list[str]], Collection[int]] = lambda row: ()
    numbered: Collection[int] = ()

    def locate(self, rows: Iterable[list[str]]) -> Location:
        """Find the header. A file that has none, and whose columns are named by number, gets `#1`, `#2` and so on."""
        top = list(itertools.islice(rows, ROWS))
        first = next((index for index in range(len(top)) if self._starts_results(top[index:])), len(top))
        # A title fills few cells, so it does not stand over the columns that were named by number.
        scores = [self.score(row) * (2 * len(self._named(row)) >= len(self.numbered)) for row in top[:first]]
        if any(scores):
            best = scores.index(max(scores))
            return Location(scores[best], top[best], best + 1)
        if not self.numbered or first == len(top):
            return Location(0, [], 0)
        width = max(widths := [len(row) for row in top[first:]], key=widths.count)
        while first and len(top[first - 1]) == width and sum(map(bool, top[first - 1])) > 1:  # rows with no times
            first -= 1
        numbers = [f"#{position + 1}" for position in range(width)]
        return Location(self.score(numbers), numbers, first)

    def refusal(self, source: object, top: Iterable[Sequence[str]]) -> InputError:
        """Return the error for a file with no such header, given its first rows."""
        filled = [row for row in top if "".join(row).strip()]
        if not filled:
            return NoTableError(f"{source} is empty.")
        first = next((row for row in filled if sum(map(bool, row)) > 2), [])
        if _has_three_times(first) and not self.numbered:
            return InputError(
                f"{source} has no header: its first row is already a result, so its columns of times cannot be told "
                "apart. Add a first row that names them, as in Name, Start, Swim, Bike, Run or 5km, 10km, Finish. Or "
                'name them by number, as in `Hints(columns={"swim": "#3"})` or `Hints(columns={"5km": "#3"})`.'
            )
        return NoTableError(f"{source}: {self.missing}")

    def _named(self, row: Sequence[str]) -> list[str]:
        """Return the filled cells of the columns that were named by number."""
        return [row[position] for position in self.numbered if position < len(row) and row[position].strip()]

    def _starts_results(self, rows: Sequence[Sequence[str]]) -> bool:
        """Return whether the first of these rows is a result, so that the header is not to be found below it."""
        named = self._named(rows[0])
        if _has_three_times(rows[0]) or any(re.match(CLOCK, cell) for cell in named):
            return True
        # Bare numbers may head columns too, as distances do. They are times if the next row's are of their size.
        pairs = zip(named, self._named(rows[1]) if len(rows) > 1 else (), strict=False)
        numbers = [[float(cell.replace(",", ".")) for cell in pair] for pair in pairs if all(map(_is_number, pair))]
        return len(named) == len(self.numbered) and bool(numbers) and all(max(two) < 2.5 * min(two) for two in numbers)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*\d{1,9}([.,]\d{1,20})?\s*", cell))


def _has_three_times(row: Sequence[str]) -> bool:
    return sum(bool(re.fullmatch(r"\s*\d{1,3}:\d\d:\d\d[\d.,\s]*", cell[:30])) for cell in row) >= 3
