"""Time every feature, through the library and the command line, and beside its peer on the same cores.

    pip install ".[benchmark]" && apt install jags r-cran-lme4 r-cran-glmmtmb
    FAIRJAX_DATA=folder python -m experiments.benchmarks [PART...]

The parts are listed in PARTS. It needs a Unix-like system and nothing else running, and takes about an hour.
`docs/validation/performance.md` explains the figures.
"""

from experiments.benchmarks import (
    batch,
    defaults,
    effects,
    features,
    handicap,
    host,
    mixed,
    pacing,
    posteriordb,
    races,
    thesis,
)
from experiments.common.timing import run_parts

PARTS = {
    "defaults": defaults.main,
    "features": features.main,
    "posteriordb": posteriordb.main,
    "host": host.main,
    "thesis": thesis.main,
    "batch": batch.main,
    "races": races.commands,
    "first_audit": races.first_audit,
    "effects": effects.main,
    "mixed": mixed.main,
    "million": mixed.million,
    "handicap": handicap.main,
    "handicap_ironman": handicap.ironman,
    "projection": pacing.projection,
    "live": pacing.live,
    "reading": pacing.reading,
}

if __name__ == "__main__":
    run_parts(PARTS)
