"""Many fits as one job: replicates, resamples, subgroups and grids, on any devices and hosts."""

from fairjax.batch.running import run
from fairjax.batch.study import Replicate, Study

__all__ = ["Replicate", "Study", "run"]
