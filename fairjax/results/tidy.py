"""The tidy frame: a row for each athlete, LEG_s and LEG_km for each leg, and optionally t1_s, t2_s and total_s."""

from collections.abc import Iterable

from fairjax.results import vocabulary

NOT_LEGS = ("t1_s", "t2_s", "total_s")


def leg_names(columns: Iterable[str]) -> list[str]:
    """The legs among a tidy frame's columns, in their order."""
    names = list(map(str, columns))
    timed = [name.removesuffix("_s") for name in names if name.endswith("_s") and name not in NOT_LEGS]
    return [leg for leg in timed if leg in vocabulary.LEGS.values() or f"{leg}_km" in names]
