"""The options that every sampling fit takes."""

from dataclasses import dataclass
from numbers import Integral

from fairjax.errors import InputError, require_choice

BACKENDS = ("blackjax", "numpyro")
PRECISIONS = ("float64", "float32")
MAX_CHAINS = 16_384
MAX_TOTAL_DRAWS = 5_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to sample. `draws` is per chain; None draws until the convergence checks pass."""

    seed: int = 0
    chains: int = 16
    draws: int | None = None
    backend: str = "blackjax"
    precision: str = "float64"
    progress: bool = True

    def __post_init__(self) -> None:
        require_choice("backend", self.backend, BACKENDS)
        require_choice("precision", self.precision, PRECISIONS)
        self._require_whole("seed", 0, 2**63 - 1)
        self._require_whole("chains", 1, MAX_CHAINS)
        if self.draws is not None:
            self._require_whole("draws", 4, MAX_TOTAL_DRAWS // self.chains)

    def _require_whole(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}.")
        object.__setattr__(self, name, int(value))
