"""From a club's results to a fit."""

from typing import Any

from fairjax.errors import require_choice
from fairjax.handicap.records.history import read_history
from fairjax.handicap.result import HandicapFit
from fairjax.inference import Options
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Sources

MODELS = ("default", "published")


def fit(
    times: Sources,
    model: str = "default",
    *,
    aliases: Any = None,
    screen: bool = True,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
    progress: bool = Options.progress,
    hints: Hints = NO_HINTS,
) -> HandicapFit:
    """Fit each runner's form and each race's difficulty to a club's results.

    Args:
        times: A file or table with the columns `runner`, `race` and `time_s` or `time`, and if known `date`, `event`,
            `km`, `climb_m`, `sex` and `age`; or a sheet with a row for each runner and a column for each race; or a
            file or sheet for each race, in a list, a folder or a workbook.
        model: `default`, in which form drifts and slow days count for little, or `published`, which is least squares.
        aliases: A file, a table or a dict that says which names are one person, and which are not.
        screen: Whether to set aside times over 4 times their race's median, or under a quarter of it.
        seed, chains, draws, backend, precision, progress: As for `fairjax.effects.fit`.
        hints: Overrides for the reading.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no answers.
    """
    require_choice("model", model, MODELS)
    settings = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    options = Options.given(**settings)
    settings = {name: None if value is None else getattr(options, name) for name, value in settings.items()}
    history = read_history(times, aliases=aliases, screen=screen, hints=hints)
    return HandicapFit.of(history, {"model": model, "screen": screen, "settings": settings}, progress)
