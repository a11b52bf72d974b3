"""What plots and pages need of a result. They import no result's class, so that each result can import them."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd
from numpy.typing import NDArray


class Captioned(Protocol):
    """A fit, or several, as a caption needs them."""

    @property
    def converged(self) -> bool: ...
    def describe(self) -> str: ...
    def verdict(self) -> str: ...


class Posterior(Captioned, Protocol):
    """A fit with parameters, as `fairjax.inference.Fit` documents it."""

    @property
    def spec(self) -> dict[str, Any]: ...
    @property
    def sampled(self) -> bool: ...
    @property
    def seed(self) -> int | None: ...
    @property
    def problems(self) -> list[str]: ...
    @property
    def draws(self) -> Mapping[str, NDArray[Any]]: ...
    def summary(self, level: float = ...) -> pd.DataFrame: ...
