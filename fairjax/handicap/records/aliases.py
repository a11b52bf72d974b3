"""The names that a handicapper has settled as one person, or as two."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import names
from fairjax.reading.club.aliases import Pair, read_aliases


@dataclass(frozen=True)
class Aliases:
    """The `pairs` of an alias and a name, each with whether the two are one person."""

    pairs: tuple[Pair, ...] = ()

    def plus(self, source: Any) -> Aliases:
        """Return these aliases and those in a file, a table or a dict. Answers that contradict others are refused."""
        if source is None:
            return self
        added = read_aliases(source)
        # Two names that were once called different may since have turned out to be one person.
        revised = {frozenset(pair[:2]) for pair in added if pair[2]}
        kept = [pair for pair in self.pairs if pair[2] or frozenset(pair[:2]) not in revised]
        joined = Aliases(tuple(dict.fromkeys([*kept, *added])))
        for (alias, name, same), keys in zip(joined.pairs, joined._keys, strict=True):
            if not same and len({joined.targets.get(key, key) for key in keys}) == 1:
                remedy = "they differ only in form" if keys[0] == keys[1] else "other aliases make them one"
                raise InputError(
                    f"The aliases say that {alias!r} and {name!r} are different people, but {remedy}. Correct the "
                    "aliases, or give the two runners ids or different names in the results."
                )
        return joined

    @functools.cached_property
    def targets(self) -> dict[str, str]:
        """The key of the name that each alias's key stands for, at the end of any chain of aliases."""
        parents: dict[str, str] = {}

        def root(key: str) -> str:
            while key in parents:
                key = parents[key]
            return key

        for (*_, same), (alias, name) in zip(self.pairs, self._keys, strict=True):
            if same and root(alias) != root(name):
                parents[root(alias)] = root(name)
        return {key: root(key) for key in parents}

    @functools.cached_property
    def spellings(self) -> dict[str, str]:
        """The name to show for each key that has aliases."""
        pairs = zip(self.pairs, self._keys, strict=True)
        return {keys[1]: name for (_, name, same), keys in reversed(list(pairs)) if same}

    @functools.cached_property
    def different(self) -> set[frozenset[str]]:
        """The pairs of keys that are confirmed to be two people."""
        pairs = zip(self.pairs, self._keys, strict=True)
        return {frozenset(self.targets.get(key, key) for key in keys) for (*_, same), keys in pairs if not same}

    def keys(self, spellings: Any) -> Any:
        """Return the key of each name [row], with an alias's replaced by that of the name it stands for."""
        codes, distinct = pd.factorize(spellings)
        return self.resolve(names.keys(distinct)).take(codes, allow_fill=True)

    def resolve(self, keys: Any) -> Any:
        """Return these keys [row], with those of aliases replaced."""
        if not self.targets or not len(rows := np.flatnonzero(keys.isin(list(self.targets)))):
            return keys
        replaced = keys.copy()
        replaced[rows] = [self.targets[key] for key in keys[rows]]
        return replaced

    @functools.cached_property
    def _keys(self) -> list[tuple[str, str]]:
        keys = list(names.keys([name for pair in self.pairs for name in pair[:2]]))
        return list(zip(keys[::2], keys[1::2], strict=True))
