"""Telling apart the people who share one name, by their sex, age and club."""

from __future__ import annotations

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fairjax.reading.cells import vocabulary

UNSETTLED = -1
# Years of birth further apart than this are not one person's, even if a band was read too narrowly.
FAR_YEARS = 8
# Two bands that only touch may overlap by this many years, through rounding.
_TOUCH = 1e-3
_CLUB_WORDS = {"ac", "rc", "a", "c", "r", "club", "running", "runners", "athletic", "athletics", "the"}


class Traits(NamedTuple):
    """What one result, or all of a person's, says of who ran.

    Attributes:
        sex: 1 for male, -1 for female, and otherwise 0.
        born_from, born_to: The range of the decimal year of birth, or NaN.
        clubs: The clubs, each as `club_keys` gives it.
    """

    sex: int
    born_from: float
    born_to: float
    clubs: frozenset[str]

    def gap(self, other: Traits) -> float:
        """Return the years between the two ranges of birth, which is negative if they overlap and NaN if unknown."""
        return max(self.born_from - other.born_to, other.born_from - self.born_to)

    def conflicts(self, other: Traits) -> int:
        """Count the differences that time cannot explain: in sex, and by far in age."""
        return (self.sex * other.sex < 0) + (self.gap(other) > FAR_YEARS)

    def other_club(self, other: Traits) -> bool:
        """Return whether both have clubs, and none is shared."""
        return bool(self.clubs and other.clubs) and self.clubs.isdisjoint(other.clubs)

    def differs(self, other: Traits) -> bool:
        """Return whether two results of one race can be told apart."""
        return self.sex * other.sex < 0 or self.gap(other) > -_TOUCH or self.other_club(other)

    def is_stranger(self, other: Traits) -> bool:
        """Return whether more differs than one mistyped cell, or one change of club, would explain."""
        return self.conflicts(other) + self.other_club(other) > 1

    def likeness(self, other: Traits) -> int:
        """Score the evidence that these are one person. What either leaves blank counts for nothing."""
        gap = self.gap(other)
        age = 2 * (gap < -_TOUCH) - 2 * (gap > 1) - 2 * (gap > FAR_YEARS)
        club = bool(self.clubs & other.clubs) - self.other_club(other)
        return 3 * self.sex * other.sex + age + 2 * club


@functools.lru_cache(4096)
def club_keys(club: str) -> frozenset[str]:
    """Return what the spellings of a club's name share, as a set that is empty for a blank."""
    words = vocabulary.plain(club).split()
    return frozenset({"".join(word for word in words if word not in _CLUB_WORDS) or "".join(words)} - {""})


def pooled(traits: Sequence[Traits]) -> Traits:
    """Return what several results say of one person."""
    votes, known = sum(each.sex for each in traits), [each for each in traits if not math.isnan(each.born_from)]
    starts, ends = [each.born_from for each in known] or [math.nan], [each.born_to for each in known] or [math.nan]
    start, end = (max(starts), min(ends)) if max(starts) < min(ends) else map(statistics.median, (starts, ends))
    return Traits((votes > 0) - (votes < 0), start, end, frozenset().union(*(each.clubs for each in traits)))


def tell_apart(
    results: Sequence[Traits], races: Sequence[int], owners: Sequence[int], known: Sequence[Traits]
) -> list[int]:
    """Return the person of each result under one name, or `UNSETTLED`.

    People are added only on evidence: results in one race that differ, or repeated conflicts of sex or age. Results
    that cannot be told apart may go to one person, who then has two in a race.

    Args:
        results: What each result says of its runner.
        races: The race of each.
        owners: The person of each result that is already settled, and `UNSETTLED` for the others.
        known: The people who are already known by this name. New ones are numbered on from them.
    """
    fields = defaultdict(list)
    for row, race in enumerate(races):
        fields[race].append(row)
    people = list(known)
    for rows in sorted(fields.values(), key=len, reverse=True):
        if len(rows) > 1:
            people += _met_in_race([results[row] for row in rows], people)
    people += _met_in_turn([each for each, owner in zip(results, owners, strict=True) if owner < 0], people)
    found = [0] * len(results)
    # The second round has what the first learnt of each person, such as a later club.
    for _ in range(2 * (len(people) > 1)):
        for rows in fields.values():
            taken = {owners[row] for row in rows}
            free = [row for row in rows if owners[row] < 0]
            chosen = dict(zip(free, assign([results[row] for row in free], people, taken), strict=True))
            for row in rows:
                found[row] = chosen.get(row, owners[row])
        people = [
            pooled([person, *(each for each, owner in zip(results, found, strict=True) if owner == number)])
            for number, person in enumerate(people)
        ]
    return found


def assign(results: Sequence[Traits], people: Sequence[Traits], taken: set[int]) -> list[int]:
    """Give each of one race's results to the person it is most like, of those not `taken`. A tie is `UNSETTLED`."""
    found, free = [UNSETTLED] * len(results), set(range(len(people))) - taken
    while True:
        claims = []
        for row in (row for row, owner in enumerate(found) if owner < 0):
            scores = {i: results[row].likeness(people[i]) for i in free if not results[row].is_stranger(people[i])}
            best = [i for i in scores if scores[i] == max(scores.values())]
            claims += [(scores[best[0]], best[0], row)] if len(best) == 1 else []
        if not claims:
            return found
        strongest = max(claims)[:2]
        for row in (row for *claim, row in claims if tuple(claim) == strongest):
            found[row] = strongest[1]
        free.remove(strongest[1])


def _met_in_race(results: Sequence[Traits], people: Sequence[Traits]) -> list[Traits]:
    """Return the new people that one race shows: results that no known person is left for, and that differ."""
    pairs = [(row, i) for row in range(len(results)) for i in range(len(people))]
    matched: dict[int, int] = {}
    for row, i in sorted(pairs, key=lambda pair: -results[pair[0]].likeness(people[pair[1]])):
        if row not in matched and i not in matched.values() and not results[row].is_stranger(people[i]):
            matched[row] = i
    present, new = [results[row] for row in matched], []
    # The fullest rows go first, since a blank one differs from none.
    for row in sorted(set(range(len(results))) - set(matched), key=lambda row: -results[row].likeness(results[row])):
        if all(results[row].differs(other) for other in present):
            present.append(results[row])
            new.append(results[row])
    return new


def _met_in_turn(results: Sequence[Traits], people: Sequence[Traits]) -> list[Traits]:
    """Return the new people among results that conflict with everyone known, too often or too much for a slip."""
    enough, new = max(2, min(4, len(results) / 5)), list[Traits]()
    while others := [each for each in results if all(each.conflicts(person) for person in (*people, *new))]:
        kinds = list(dict.fromkeys(others))
        group = max(([each for each in others if not each.conflicts(kind)] for kind in kinds), key=len)
        person = pooled(group)
        if len(group) < enough and not all(person.is_stranger(other) for other in (*people, *new)):
            break
        new.append(person)
        results = [each for each in others if each not in group]
    return new
