"""Which distances make a triathlon fair: those at which every leg's time has the same standard deviation."""

from fairjax.triathlon import core
from fairjax.triathlon.compression import compress, tally
from fairjax.triathlon.example import example_results
from fairjax.triathlon.fitting import fit
from fairjax.triathlon.inputs import model_data
from fairjax.triathlon.races.audit import Audit, audit
from fairjax.triathlon.races.reference import reference
from fairjax.triathlon.races.result import HierarchicalFit
from fairjax.triathlon.result import TriathlonFit

__all__ = [
    "Audit",
    "HierarchicalFit",
    "TriathlonFit",
    "audit",
    "compress",
    "core",
    "example_results",
    "fit",
    "model_data",
    "reference",
    "tally",
]
