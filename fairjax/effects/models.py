"""The named models: which terms each has, and under which priors."""

from collections.abc import Mapping
from dataclasses import dataclass, field

INTERCEPTS, SLOPES = ("athlete", "course", "race"), ("athlete_slope", "course_slope")
# The common trend, which is fixed, and each athlete's own.
TRENDS = ("trend", "athlete_trend")

# The independent normal parts whose sum is a coefficient, with their variances; None for one that is estimated.
Parts = Mapping[str, float | None]


@dataclass(frozen=True)
class Specification:
    """A named model.

    Attributes:
        kind: `default`, `published` (the re-analysis of the Vaporfly study) or `reml` (the study itself).
        terms: Those that it has, if the table can inform them.
        scale: The response. It is the `time`, its `log`, or `scaled_log`: the log times the geometric mean time, so
            that the parameters are in seconds for a typical result.
        residuals: Their family, unless the user chooses another.
        alpha, beta: In a published model, the parts of the two coefficients.
        variance: In a published model, the fixed variance of all random effects, if there is one.
    """

    kind: str
    terms: tuple[str, ...]
    scale: str = "time"
    residuals: str = "normal"
    alpha: Parts = field(default_factory=dict)
    beta: Parts = field(default_factory=dict)
    variance: float | None = None

    @property
    def log(self) -> bool:
        """Whether effects multiply the time."""
        return self.scale != "time"

    @property
    def seconds(self) -> float:
        """The length of the unit of time in which the model is fitted."""
        return 1.0 if self.kind == "default" else 60.0

    def label(self, name: str) -> str:
        """Return the name under which a parameter is reported. The papers' models keep their names and units."""
        if self.kind == "default":
            return name if self.scale == "log" else f"{name}_s"
        return name.replace("athlete", "runner") if name.startswith(("sd_", "m_")) else name


_ALL = (*INTERCEPTS, *SLOPES, *TRENDS)
_PUBLISHED = ("athlete", "course", *SLOPES)
_ALPHA: Parts = {"alpha": None, "m_alpha": 100.0, "m_athlete": 100.0, "m_course": 100.0}
_BETA: Parts = {"beta": None, "m_beta": 100.0, "m_athlete_slope": 100.0, "m_course_slope": 100.0}

MODELS = {
    "default": Specification("default", _ALL, "scaled_log", "skewed"),
    "log": Specification("default", _ALL, "log", "skewed"),
    "additive": Specification("default", _ALL),
    "m1": Specification("published", _PUBLISHED, alpha=_ALPHA, beta=_BETA),
    "m2": Specification("published", _PUBLISHED, alpha={"alpha": None}, beta=_BETA),
    "m3": Specification("published", _PUBLISHED, alpha={"alpha": None}, beta={"beta": None}),
    "m4": Specification("published", _PUBLISHED, alpha={"alpha": 1000.0}, beta={"beta": 1000.0}),
    "m5": Specification("published", _PUBLISHED, alpha={"alpha": 1000.0}, beta={"beta": 1000.0}, variance=1000.0),
    "cornell": Specification("reml", INTERCEPTS),
    "cornell_log": Specification("reml", INTERCEPTS, "log"),
    "cornell_first_version": Specification("reml", ("athlete", "race")),
}
