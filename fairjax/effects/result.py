"""A fitted treatment effect, and the questions it answers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import answers, checks, evidence, prediction, published
from fairjax.effects.observations import Columns
from fairjax.errors import InputError, require_choice
from fairjax.inference import Fit, Options
from fairjax.inference.cache import versions
from fairjax.inference.compilation import one_blas_thread
from fairjax.inference.groups import DRAW
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.mixed import estimation, record
from fairjax.mixed.design import Design, factor
from fairjax.mixed.draws import Draws
from fairjax.mixed.models import SLOPES
from fairjax.reading.tables.named import Source

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class EffectsFit(Fit):
    """What a treatment does to a time. A negative effect is a gain. Answers raise `ConvergenceError` if it failed."""

    @classmethod
    def estimate(
        cls,
        design: Design,
        about: Mapping[str, Any],
        settings: Mapping[str, Any],
        search: estimation.Search | None = None,
    ) -> Self:
        """Fit a design. `about` describes the data, and `settings` holds the sampling options."""
        options = Options.given(**settings)
        with one_blas_thread():
            if design.model.kind == "reml":
                found = estimation.maximise_reml(design, options.seed)
            else:
                found = estimation.sample_posterior(design, options, settings["backend"] is None, search)
        return cls.of(design, about, found)

    @classmethod
    def of(cls, design: Design, about: Mapping[str, Any], found: estimation.Estimate) -> Self:
        """Return the fit that has these estimates of a design."""
        observed, coords = record.label_observations(design.observed)
        spec = {**about, "terms": list(design.terms), "prior_scale": design.prior_scale, "versions": dict(versions())}
        fit = cls(found.groups | observed, coords, spec | found.spec, found.statistics)
        fit.design = design
        return fit

    @functools.cached_property
    def design(self) -> Design:
        """The model as the core takes it: `design.data`, `.sums` and `.priors`."""
        return record.restore_design(self.groups, self.coords, self.spec)

    @functools.cached_property
    def _draws(self) -> Draws:
        self.require_converged()
        sds = {name: self.draws[self.design.model.label(f"sd_{name}")].ravel() for name in self.design.sds}
        stored = {term: self.groups["effects"][f"{term}_effect"].values for term in self.design.spans}
        effects = {term: values.reshape(-1, values.shape[-1]) for term, values in stored.items()}
        return Draws(self.design, sds, effects, self.spec.get("reml", {}).get("seed", self.seed), self.precision)

    @property
    def both_ways(self) -> int:
        """The number of athletes seen with the treatment and without. The estimate rests on them."""
        return checks.both_ways(self.design.observed)

    @property
    def cautions(self) -> list[str]:
        """What limits the answer, in plain words."""
        return checks.cautions(self.design.model, self.design.observed, self.design.terms)

    def effect(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The effect on average and, if the model lets it vary, for a new athlete on a new course.

        The columns are `median_s`, `lower_s` and `upper_s`; the same in percent of the untreated time; and `p_gain`.
        """
        return answers.table(
            {name: answers.describe(*pair, level) for name, pair in self.effect_draws().items()}, "for"
        )

    def effect_draws(self) -> dict[str, tuple[Floats, Floats]]:
        """The draws behind each row of `effect`, in seconds and in percent."""
        return answers.overall(self._draws)

    def effect_by(self, each: str, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The effect for each `athlete` or each `course`, with the numbers of `results` and of `treated` ones."""
        require_choice("each", each, ("athlete", "course"))
        if f"{each}_slope" not in self.design.terms:
            raise InputError(f"This fit has one effect for every {each}, so it cannot give each their own.")
        return answers.by_level(self._draws, each, level)

    def variation(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The SD of the effect between athletes and between courses, in seconds and in percent."""
        return answers.variation(self._draws, level)

    def random_effects(self) -> "xr.Dataset":
        """Draws of every level's intercept and slope, in the model's units. The athletes' are drawn now."""
        import xarray as xr

        draws, shape = self._draws, self.groups["effects"]["fixed_effect"].values.shape[:2]
        if (size := 2 * len(draws) * len(self.coords["athlete"])) > estimation.MAX_STORED:
            raise InputError(f"That would be {size:,} numbers. Use effect_by('athlete'), or fit with fewer draws.")
        own = np.empty((2, len(self.coords["athlete"]), len(draws)))
        draws.over_athletes(lambda *_: None, out=own)
        terms = {"athlete": own[0].T, "athlete_slope": own[1].T, **draws.effects}
        variables = {
            f"{term}_effect": ((*DRAW, factor(term)), terms[term].reshape(*shape, -1)) for term in self.design.terms
        }
        return xr.Dataset(variables, {factor(term): self.coords[factor(term)] for term in self.design.terms})

    def predict(self, rows: Source, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """New rows, with the fit's columns but no time, and beside them `predicted_s`, `lower_s`, `upper_s`, `note`."""
        return prediction.predict(self._draws, rows, Columns(**self.spec["columns"]), self.spec["levels"], level)

    def compare_slopes(self) -> evidence.SlopeComparison:
        """Whether the effect varies: this fit against one without slopes, by marginal likelihood and leave-one-out."""
        self._require_priors()
        if not self.design.has_slopes:
            raise InputError("This fit has no slopes to compare.")
        constant = self._refit(terms=[term for term in self.design.terms if term not in SLOPES])
        return evidence.compare(self._draws, constant._draws)

    def log_marginal_likelihood(self) -> tuple[float, float]:
        """log p(times), in the model's units, and its Monte Carlo standard error."""
        self._require_priors()
        return evidence.log_marginal_likelihood(self._draws)

    def leave_one_out(self) -> pd.DataFrame:
        """For each row fitted, its log-density given the others (`elpd`), `pareto_k` and `reliable`."""
        self._require_priors()
        return evidence.leave_one_out(self._draws)

    def sensitivity(self, scales: Sequence[float] = (0.25, 1, 4), level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The effect, a newcomer's chance of a gain and the effect's SDs, with every prior's scale multiplied.

        A refit that does not converge gives a row of NaN.
        """
        self._require_priors()
        rows: dict[float, dict[str, Any]] = {}
        for scale in map(checks.positive_scale, scales):
            fit = self if scale == 1 else self._refit(prior_scale=scale * self.design.prior_scale)
            rows[scale] = {}
            if fit is self or fit.converged:
                effect, spread = fit.effect(level), fit.variation(level)
                rows[scale] |= effect.loc[answers.AVERAGE].to_dict()
                rows[scale] |= {"p_gain_new": effect["p_gain"].get(answers.NEW, np.nan)}
                rows[scale] |= {f"sd_{name}_s": row["median_s"] for name, row in spread.iterrows()}
        return answers.table(rows, "prior_scale").reindex(pd.Index(list(rows), name="prior_scale"))

    def deviance(self) -> dict[str, float]:
        """`mean_deviance` given all effects (the re-analysis's "DIC"), `effective_parameters`, and the true `dic`."""
        self._require_priors()
        return published.deviance(self._draws)

    def published_table(self, level: float = 0.95) -> pd.DataFrame:
        """For m1 to m5, the re-analysis's table: alpha, beta, each term's pooled draws, and the predicted change."""
        if self.design.model.kind != "published":
            raise InputError(f"Only m1 to m5 have the published table, and this is the {self.spec['model']} model.")
        return published.pooled_table(self._draws, self.draws, level)

    def _require_priors(self) -> None:
        if not self.sampled:
            raise InputError(f"The {self.spec['model']} model is fitted by REML, and this needs a Bayesian one.")

    def _refit(self, **changes: Any) -> Self:
        settings = {field.name: self.spec["sampling"][field.name] for field in dataclasses.fields(Options)}
        return self.estimate(dataclasses.replace(self.design, **changes), self.spec, settings)

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        return super().problems if self.sampled or self.spec["reml"]["converged"] else ["REML found no maximum"]

    def verdict(self) -> str:
        """One line on whether the fit can be trusted, with the remedy if not."""
        if self.sampled:
            return super().verdict()
        if self.converged:
            return (
                f"Converged: REML criterion {self.spec['reml']['criterion']:.3f}. The intervals take the SDs as known."
            )
        return "The fit did not converge: REML found no maximum. Use the default model."

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """A row for each parameter: mean, sd, lower, upper, ess and rhat. Under REML, sd is the standard error."""
        table = super().summary(level)
        if not self.sampled:
            table.loc[[self.design.model.label(f"sd_{name}") for name in self.design.sds], ["sd", "lower", "upper"]] = (
                np.nan
            )
        return table

    def describe(self) -> str:
        """One line on the model and its data."""
        counts = {name: len(self.coords[name]) for name in ("athlete", "course", "race") if name in self.design.terms}
        listed = ", ".join(f"{count:,} {name}s".replace("races", "race days") for name, count in counts.items())
        line = f"{super().describe().removesuffix('.')}{': ' if listed else ''}{listed}."
        return f"{self.spec['group']}: {line}" if self.spec.get("group") else line

    def _next(self) -> tuple[str, ...]:
        return ".effect(), .compare_slopes(), .plot_forest(), .save()", *self.cautions

    def plot_effect(self, level: float = DEFAULT_LEVEL) -> "Figure":
        """The posterior of the average effect, and of a newcomer's."""
        from fairjax.effects import plots

        return plots.effects({"": self}, self, level, {})

    def plot_forest(self, level: float = DEFAULT_LEVEL) -> "Figure":
        """The effect on each course and for each athlete, or for the 40 best compared if there are more."""
        from fairjax.effects import plots

        return plots.forest(self, level)

    def plot_checks(self) -> "Figure":
        """The data beside data simulated from the fit."""
        from fairjax.effects import plots

        return plots.checks(self, self._draws)

    def plot_traces(self) -> "Figure":
        """Each parameter's chains."""
        from fairjax.report import draws

        self._require_priors()
        return draws.traces(self, columns=4)
