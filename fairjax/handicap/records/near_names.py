"""Names that may be two spellings of one person's, found in time that grows with their number and not its square."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, JaroWinkler, Prefix
from rapidfuzz.process import cpdist

from fairjax.arrays import Integers
from fairjax.handicap.records.identities import pair
from fairjax.strings import TEXT

# Each name is compared with this many of its neighbours, in each of several orders.
_WINDOW = 8
_FEWEST_LETTERS = 5
# The least Jaro-Winkler similarity of two first names, such as Dave and David, or of two surnames.
_FIRST_NAMES, _SURNAMES = 0.84, 0.92


def near_pairs(keys: Any, sought: Any = None) -> tuple[Integers, Integers]:
    """Return the positions of the pairs of different keys that are alike, with the lower of each first.

    They are a slip of one letter apart, have the same words in another order, or share a first name or a surname and
    nearly share the other. Names whose digits differ are never alike. This is the sorted neighbourhood method.

    Args:
        keys: The keys of the names, from `fairjax.reading.cells.names.keys`.
        sought: A mask of the keys. If it is given, each pair has one key from the mask and one from outside it.
    """
    texts = pd.Series(keys, dtype=TEXT)
    rows = np.flatnonzero(texts.str.contains(rf"(?:[^\d ][\d ]*){{{_FEWEST_LETTERS}}}", na=False).to_numpy(bool))
    if len(rows) < 2 or (sought is not None and not 0 < sought[rows].sum() < len(rows)):
        return rows[:0], rows[:0]
    texts = texts.iloc[rows].reset_index(drop=True)
    digits = texts.str.replace(r"\D+", "", regex=True)
    words = texts.str.replace(r"\d+", " ", regex=True).str.replace("  +", " ", regex=True).str.strip()
    first, last = words.str.replace(" .*", "", regex=True), words.str.replace(".* ", "", regex=True)
    turned = last + " " + words.str.replace(" ?[^ ]+$", "", regex=True)
    ordered = pd.Series([" ".join(sorted(each.split())) for each in words.tolist()], dtype=TEXT)
    block, letters = pd.factorize(digits)[0], _letters(words)

    found = []
    forwards = [pa.array(each.str.replace(" ", "")) for each in (words, turned)]
    for order_by in (*forwards, *map(pc.utf8_reverse, forwards), ordered):
        order = pc.sort_indices(pa.array(order_by)).to_numpy().astype(np.intp)
        order = order[np.argsort(block[order], kind="stable")]
        for step in range(1, 2 if order_by is ordered else _WINDOW + 1):
            one, other = np.minimum(order[:-step], order[step:]), np.maximum(order[:-step], order[step:])
            own = [np.bitwise_count(letters[a] & ~letters[b]) for a, b in ((one, other), (other, one))]
            wanted = (block[one] == block[other]) & (np.minimum(*own) <= 1)
            if sought is not None:
                wanted &= sought[rows[one]] != sought[rows[other]]
            found.append(pair(one[wanted], other[wanted]))
    pairs = np.sort(pd.unique(np.concatenate(found)))
    one, other = pairs >> 32, pairs & 0xFFFFFFFF
    alike = _alike(one, other, words, first, last) | _same(ordered, one, other)
    alike &= ~_same(texts, one, other)
    return rows[one[alike]], rows[other[alike]]


def _alike(one: Integers, other: Integers, words: pd.Series, first: pd.Series, last: pd.Series) -> Any:
    """Mark the pairs of names that differ by a slip, a short form, or a middle or second name."""

    def score(texts: pd.Series, among: Any, scorer: Any, **options: Any) -> Any:
        values, scores = texts.to_numpy(object), np.zeros(len(one))
        if among.any():
            scores[among] = cpdist(values[one[among]].tolist(), values[other[among]].tolist(), scorer=scorer, **options)
        return scores

    def shorter(texts: pd.Series) -> Any:
        lengths = texts.str.len().to_numpy()
        return np.minimum(lengths[one], lengths[other])

    same_first, same_last = _same(first, one, other), _same(last, one, other)
    squeezed = words.str.replace(" ", "")
    close = np.abs(np.subtract(*squeezed.str.len().to_numpy()[[one, other]])) <= 1
    # Initials that differ are no slip.
    close &= (same_first | (shorter(first) > 1)) & (same_last | (shorter(last) > 1))
    alike = close & (score(squeezed, close, OSA.distance, score_cutoff=1) <= 1)
    alike |= score(first, same_last, JaroWinkler.similarity) >= _FIRST_NAMES
    alike |= same_last & (score(first, same_last, Prefix.similarity) == shorter(first))
    alike |= score(last, same_first, JaroWinkler.similarity) >= _SURNAMES
    spaced = words + " "
    return alike | (
        (score(spaced, same_first, Prefix.similarity) == shorter(spaced)) & (shorter(words) > shorter(first))
    )


def _letters(words: pd.Series) -> Any:
    """Return a bit for each letter in each name. Of two near names, one has at most one letter that the other lacks."""
    points = np.frombuffer("".join(words.tolist()).encode("utf-32-le"), np.uint32)
    lengths = words.str.len().to_numpy()
    return np.bitwise_or.reduceat(np.uint32(1) << points % 32, np.cumsum(lengths) - lengths)


def _same(texts: pd.Series, one: Integers, other: Integers) -> Any:
    codes = pd.factorize(texts)[0]
    return codes[one] == codes[other]
