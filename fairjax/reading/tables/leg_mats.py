"""What each header of a multisport race's splits means: the end of a leg or a transition, or a mat within a leg."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fairjax.reading.cells import vocabulary
from fairjax.reading.hints import IGNORE, Hints
from fairjax.reading.tables import checkpoints
from fairjax.reading.tables.checks import POSSIBLE_KMH
from fairjax.reading.tables.columns import FORMAT, MAX_HEADER, Column, candidates, meaning, without_projections
from fairjax.reading.tables.tidy import leg_names, sport

# A leg's number is not the start of a range of distances, as in `Run 1 - 5km`.
_NUMBERED = re.compile(r"^(run[ _]?[12]) ?[-\u2013] ")


class LegMat(NamedTuple):
    """A header's leg, the km from the start of that leg, and the unit of its times if it gives one."""

    leg: str
    km: float
    unit: float | None


class Found(NamedTuple):
    """The `legs` in race order, the columns of each leg's `mats` by km, and the `others` by their tidy names."""

    legs: list[str]
    mats: dict[str, dict[float, list[Column]]]
    others: dict[str, list[Column]]

    @property
    def timed(self) -> list[Column]:
        """The columns that time any part of the race."""
        ends = [column for part in (*self.legs, "t1", "t2") for column in self.others.get(f"{part}_s", [])]
        return ends + [column for mats in self.mats.values() for columns in mats.values() for column in columns]


@functools.lru_cache(4096)
def mat(header: str) -> LegMat | None:
    """Return the place in a leg that a header such as `Bike 45km`, `run_5km` or `Bike Mile 28` means, if any."""
    text = FORMAT.sub(" ", vocabulary.spaced(header)).lower().strip() if len(header) <= MAX_HEADER else ""
    km, rest = checkpoints.distance_in(_NUMBERED.sub(r"\1 at ", text))
    if not km or re.search(r"/ ?(?:km|mi|h|\d)|\d:\d\d", text):
        return None
    meant = meaning(" ".join(word for word in vocabulary.plain(rest).split() if word not in vocabulary.MAT_WORDS))
    if not meant or not meant.name.endswith("_s") or meant.name in ("total_s", "start_s", "t1_s", "t2_s"):
        return None
    return LegMat(meant.name.removesuffix("_s"), km, meant.unit)


def is_multisport(headers: Sequence[object], hints: Hints) -> bool:
    """Return whether these headers time two or more sports, and have no running race's checkpoint."""
    roles = hints.roles(headers)
    texts = [roles.get(position, str(header)) for position, header in enumerate(headers)]
    legs = [found.leg for text in texts if (found := mat(text))]
    legs += [meant.name[:-2] for text in texts if (meant := meaning(text)) and meant.name.endswith("_s")]
    running = any(not checkpoint.named for text in texts if (checkpoint := checkpoints.mat(text)))
    return len({sport(leg) for leg in legs} & POSSIBLE_KMH.keys()) > 1 and not running


def find(headers: Sequence[object], legs: Sequence[str], hints: Hints) -> Found:
    """Return what the headers mean in a race of these `legs` or, if there are none, of the legs that they show."""
    roles, named = hints.roles(headers), [leg for leg in legs if leg not in vocabulary.LEGS]
    known = candidates(headers, named, hints)
    lengths = {column.position for name in known if name.endswith("_km") for column in known[name]}
    placed = {
        Column(position, str(header).strip(), found.unit): found
        for position, header in enumerate(headers)
        if position not in lengths and (found := mat(roles.get(position, str(header))))
    }
    # With its distance taken off, a mat's header would pass for the end of its leg.
    hidden = roles | {column.position: IGNORE for column in placed}
    numbers = {role: [f"#{i + 1}" for i in hidden if hidden[i] == role] for role in hidden.values()}
    others = candidates(headers, named, Hints(columns=numbers))
    legs = list(legs) or leg_names([*others, *(f"{found.leg}_s" for found in placed.values())])

    # Two legs of one sport may both be headed Run. They then lie on either side of the leg between them.
    twice = len(legs) == 3 and sport(legs[0]) == sport(legs[2]) and sport(legs[0]) not in legs
    middle = [column.position for column, found in placed.items() if twice and found.leg == legs[1]]
    middle += [column.position for column in others.get(f"{legs[1]}_s", [])] if twice else []

    def leg_of(name: str, column: Column) -> str | None:
        if twice and name == sport(legs[0]):
            return legs[2] if middle and column.position > middle[0] else legs[0]
        return next((leg for leg in legs if _compact(leg) == _compact(name)), None)

    if twice and not {f"{legs[0]}_s", f"{legs[2]}_s"} & others.keys():
        for column in others.pop(f"{sport(legs[0])}_s", []):
            others.setdefault(f"{leg_of(sport(legs[0]), column)}_s", []).append(column)
    mats: dict[str, dict[float, list[Column]]] = {}
    for column, found in placed.items():
        if leg := leg_of(found.leg, column):
            mats.setdefault(leg, {}).setdefault(found.km, []).append(column)
    others = without_projections(others, headers)
    return Found(legs, mats, others)


def _compact(leg: str) -> str:
    return vocabulary.plain(leg).replace(" ", "")
