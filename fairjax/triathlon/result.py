"""A fitted triathlon model, and the questions it answers."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import Fit
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.reading import KM_PER_MILE
from fairjax.triathlon import fair
from fairjax.triathlon.core import Leg, Params, mean_time, sd_time
from fairjax.triathlon.thesis import published
from fairjax.triathlon.thesis.compression import Tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TriathlonFit(Fit):
    """How each leg's times grow and spread with distance. Parameters are in minutes and miles."""

    @property
    def legs(self) -> list[str]:
        """The legs' names, in race order."""
        return list(self.coords["leg"])

    @property
    def curves(self) -> Leg:
        """All draws as the core's functions take them: parameters [draw, leg] and knots [leg, 2]."""
        posterior = self.groups["posterior"]
        params = Params(*(posterior[name].values.reshape(-1, len(self.legs)) for name in Params._fields))
        return Leg(params, np.array([self.spec["legs"][leg]["knots_mi"] for leg in self.legs]))

    def observed(self, leg: str) -> Tally:
        """The distances in miles and times in minutes that this leg was fitted to."""
        self.require_sampled()
        if "observed_data" not in self.groups:
            raise InputError("Only a fit of the thesis model keeps its times. Use races(), or fit with model='thesis'.")
        return Tally(*(self.groups["observed_data"][f"{leg}_{name}"].values for name in ("miles", "minutes", "count")))

    def fair_distances(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
        level: float = DEFAULT_LEVEL,
    ) -> pd.DataFrame:
        """The distances, in km, at which every leg's time has the same SD.

        With `criterion="share"` each has the same share of the variance of the total, and with `"mean"` the same mean.
        Give one of `anchor`, a leg's distance (`{"run": "10km"}`); `sd`, the SD to reach (`"8min"`); and `total`,
        the mean time of the legs together, without transitions (`"2h30m"`).

        Returns:
            A row for each leg. `median`, `lower` and `upper` count a draw with no fair distance as zero or infinity,
            and are NaN where they land on one. `p_exists` is the share of draws that have one, `sd_s` and `mean_s`
            describe the times there, `outside_data` marks an extrapolated median, and `note` puts both in words.

        Raises:
            ConvergenceError: If the fit did not converge.
        """
        check_level(level)
        courses = self.fair_draws(anchor, sd=sd, total=total, criterion=criterion)
        table = fair.summarise(courses, self.legs, self.range_km, level, self.sampled)
        table.attrs["criterion"] = criterion
        return table

    def fair_draws(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
    ) -> fair.Courses:
        """The draws behind `fair_distances`. Their `distance` [leg, draw] is in km: 0 or inf where there is none."""
        target = fair.parse_target(self.legs, anchor, sd, total, criterion)
        self.require_converged()
        return fair.solve(self._legs(criterion), target, self.precision)

    @property
    def range_km(self) -> Floats:
        """The shortest and the longest distance [leg, 2] that the curves rest on."""
        return KM_PER_MILE * np.array([self.spec["legs"][leg]["range_mi"] for leg in self.legs])

    def _legs(self, criterion: str) -> fair.Legs:
        """The thesis's legs are independent, so their shares are equal where their SDs are."""
        params, knots = self.curves
        draws = Leg(params, np.broadcast_to(knots, (*params.tau1.shape, 2)))
        return fair.Legs(draws, mean_time if criterion == "mean" else sd_time, sd_time, mean_time, KM_PER_MILE)

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """A row for each parameter: mean, sd, lower, upper, ess and rhat. The thesis printed only 95% limits."""
        if self.sampled:
            return super().summary(level)
        check_level(level)
        printed = {"mean": published.MEANS, "sd": published.SDS}
        if level == published.LIMITS_LEVEL:
            printed |= {"lower": published.LOWER, "upper": published.UPPER}
        columns = {name: np.ravel(list(table.values())) for name, table in printed.items()}
        frame = pd.DataFrame(columns, index=pd.Index(list(self.draws), name="parameter"))
        return frame.reindex(columns=["mean", "sd", "lower", "upper", "ess", "rhat"])

    def describe(self) -> str:
        """One line on the model and its data."""
        return super().describe() if self.sampled else "The published estimates of Curtis (2004), Table 4.5."

    def _next(self) -> tuple[str, ...]:
        return (".fair_distances(), .plot_curves(), .save()",)

    def plot_curves(self) -> "Figure":
        """For each leg, the fitted mean and the band for 90% of athletes, over the data."""
        from fairjax.triathlon import plots

        return plots.curves(self)

    def plot_fair(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
        level: float = DEFAULT_LEVEL,
    ) -> "Figure":
        """Each leg's SD against its distance, with the fair point. The arguments are those of `fair_distances`."""
        from fairjax.triathlon import plots

        table = self.fair_distances(anchor, sd=sd, total=total, criterion=criterion, level=level)
        return plots.fair(self, table, self._legs("sd"))

    def plot_residuals(self, leg: str) -> "Figure":
        """Histograms and normal plots of one leg's standardised residuals, overall and by distance."""
        from fairjax.triathlon import plots

        require_choice("leg", leg, self.legs)
        return plots.residuals(self, leg)

    def plot_traces(self) -> "Figure":
        """Each parameter's chains."""
        from fairjax.report import draws

        return draws.traces(self, columns=len(Params._fields))

    def plot_posteriors(self, level: float = DEFAULT_LEVEL) -> "Figure":
        """Each parameter's posterior, with its interval."""
        from fairjax.report import draws

        return draws.posteriors(self, level, columns=len(Params._fields))
