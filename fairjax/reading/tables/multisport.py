"""The legs and transitions of a triathlon or duathlon, and where its mats lie among them."""

from typing import NamedTuple

from fairjax.arrays import Floats, Integers


class Multisport(NamedTuple):
    """A multisport race's course. Its last mat is the finish.

    Attributes:
        parts: The legs, with a transition between each two, such as swim, t1, bike, t2 and run [part]. A transition is
            here even if no mat times it.
        km: The length of each, which is 0 for a transition [part].
        part: The number of the part that each mat is in, or ends [mat].
        along: The share of that part that lies before the mat, which is 1 at its end [mat].
    """

    parts: tuple[str, ...]
    km: tuple[float, ...]
    part: Integers
    along: Floats

    @property
    def labels(self) -> list[str]:
        """The mats' names: `bike` for the end of that leg, and `bike_45km` for a mat within it."""
        return [
            self.parts[part] + ("" if along == 1 else f"_{along * self.km[part]:.6g}km")
            for part, along in zip(self.part, self.along, strict=True)
        ]
