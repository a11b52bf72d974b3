"""Which distances make a triathlon fair: those at which every leg's time has the same standard deviation."""

from fairjax.triathlon import core
from fairjax.triathlon.audit_result import Audit
from fairjax.triathlon.auditing import audit
from fairjax.triathlon.comparison import AuditComparison
from fairjax.triathlon.example import example_results
from fairjax.triathlon.fitting import fit
from fairjax.triathlon.hierarchical.reference import reference
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.result import TriathlonFit
from fairjax.triathlon.thesis.compression import compress, tally
from fairjax.triathlon.thesis.data import model_data

__all__ = [
    "Audit",
    "AuditComparison",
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
