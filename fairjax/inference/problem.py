"""A model with its data on the device, and the way to run a program on every data set at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jax import lax
from numpy.typing import NDArray

from fairjax import devices
from fairjax.inference import compilation
from fairjax.inference.compilation import Devices, Statics
from fairjax.inference.target import Density, Target


@dataclass(frozen=True)
class Problem:
    """Some fits of one model. Each has one data set, or one for each of its independent parts.

    Attributes:
        target: The model.
        data: The data sets, along the first axis of every leaf, with the parts of a fit next to each other.
        fits: The number of fits.
        parts: The number of data sets in each fit.
        precision: `float32` or `float64`.
        devices: Those that share the work.
    """

    target: Target
    data: Any
    fits: int
    parts: int
    precision: str
    devices: Devices

    @classmethod
    def of(cls, target: Target, data: Sequence[Any], precision: str) -> Self:
        """Move the data of some fits, whose shapes are the same, to the device."""
        join: Any = np.concatenate if target.model.independent else np.stack
        stacked = jax.tree.map(lambda *leaves: join(leaves), *data)
        return cls.of_stacked(target, stacked, len(data), precision)

    @classmethod
    def of_stacked(cls, target: Target, data: Any, fits: int, precision: str) -> Self:
        """Take data sets that are already stacked, and perhaps already on the device."""
        parts, among = len(jax.tree.leaves(data)[0]) // fits if target.model.independent else 1, devices.in_use()
        return cls(target, compilation.to_device(data, precision, among), fits, parts, precision, among)

    def keys(self, seeds: Sequence[int], *purpose: int) -> NDArray[np.uint32]:
        """Return PRNG keys' data [data set, 2]. Each depends only on its fit's seed, its part and the purpose."""
        each = [np.random.SeedSequence(seed, spawn_key=purpose).generate_state(2 * self.parts) for seed in seeds]
        return np.reshape(each, (-1, 2))

    def run(self, function: Callable[..., Any], statics: Statics, *each: Any, shared: tuple[Any, ...] = ()) -> Any:
        """Return `function(density, *statics, *each, *shared)` for every data set, on the device.

        The data sets run along the first axis of every leaf of `each` and of the result.
        """
        return self._run(function, self.target, statics, self.data, each, shared)

    def run_without_model(
        self, function: Callable[..., Any], statics: Statics, *each: Any, shared: tuple[Any, ...] = ()
    ) -> Any:
        """As `run`, for a function that takes no density. One program then serves every model of the same size."""
        return self._run(function, None, statics, None, each, shared)

    def _run(self, function: Any, target: Target | None, statics: Statics, *arguments: Any) -> Any:
        fixed = function, target, statics, self.devices if len(self.devices) > 1 else ()
        return compilation.run_on_device(_over_data_sets, fixed, self.precision, *arguments, devices=self.devices)


def _over_data_sets(
    function: Any, target: Target | None, statics: Statics, among: Devices, data: Any, each: Any, shared: Any
) -> Any:
    """Map a function over the data sets. Several devices share those if they divide evenly, and else the chains."""
    count = len(jax.tree.leaves(each)[0])
    if among and count % len(among) == 0:
        data, each = lax.with_sharding_constraint((data, each), compilation.sharding(among, True))
        among = ()

    def one(data: Any, each: Any) -> Any:
        density = () if target is None else (Density(target, data, among),)
        return function(*density, *statics, *each, *shared)

    if count == 1:  # Without vmap, loops need no masks.
        return jax.tree.map(lambda leaf: leaf[None], one(*jax.tree.map(lambda leaf: leaf[0], (data, each))))
    return (target.map if target else jax.vmap)(one)(data, each)
