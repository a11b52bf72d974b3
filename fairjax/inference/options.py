"""The options that every sampling fit takes."""

from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any, Self

from fairjax import devices
from fairjax.errors import InputError, require_choice

BACKENDS = ("blackjax", "numpyro")
PRECISIONS = ("float64", "float32")
MAX_CHAINS = 16_384
MAX_TOTAL_DRAWS = 5_000_000
_ENSEMBLE, _SUPERCHAINS = 128, 8
_FEWEST_CHAINS = 4


class DefaultChains(int):
    """A number of chains that the user did not choose, which a large model may therefore lower."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of a sampling run.

    Attributes:
        seed: It fixes the PRNG keys.
        chains: The chains that run at once. By default 16 on a CPU and 256 on an accelerator, or fewer if the model is
            too large for that.
        draws: The draws in each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`.
        precision: `float64` or `float32`. By default the first, except on a TPU.
        progress: Whether a long run shows a progress bar.
    """

    seed: int = 0
    chains: int = field(default_factory=lambda: DefaultChains(devices.default_chains()))
    draws: int | None = None
    backend: str = "blackjax"
    precision: str = field(default_factory=devices.default_precision)
    progress: bool = True

    def __post_init__(self) -> None:
        require_choice("backend", self.backend, BACKENDS)
        require_choice("precision", self.precision, PRECISIONS)
        self._require_whole("seed", 0, 2**63 - 1)
        self._require_whole("chains", 1, MAX_CHAINS)
        if self.draws is not None:
            self._require_whole("draws", 4, MAX_TOTAL_DRAWS // self.chains)

    @classmethod
    def given(cls, **settings: Any) -> Self:
        """Return options with the default for each setting that is None."""
        return cls(**{name: value for name, value in settings.items() if value is not None})

    @property
    def superchains(self) -> int:
        """The groups of an ensemble, in which chain c is in group c modulo their number; 0 for a few long chains."""
        return _SUPERCHAINS * (
            self.backend == "blackjax" and self.chains >= _ENSEMBLE and not self.chains % _SUPERCHAINS
        )

    def with_at_most(self, chains: int) -> Self:
        """Return these options, with a default number of chains halved until it is within `chains`."""
        fewer = self.chains
        while isinstance(self.chains, DefaultChains) and fewer > max(chains, _FEWEST_CHAINS):
            fewer //= 2
        return self if fewer == self.chains else replace(self, chains=DefaultChains(fewer))

    def record(self, kernel: str) -> dict[str, Any]:
        """How a fit was sampled, for its specification."""
        nested = self.superchains * kernel.startswith("blackjax")
        return asdict(self) | {
            "chains": int(self.chains),
            "kernel": kernel,
            "superchains": nested,
            "device": devices.default_device().device_kind,
        }

    def _require_whole(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}.")
        object.__setattr__(self, name, value if isinstance(value, DefaultChains) else int(value))
