"""The sampled models as plain NumPyro functions, to copy and change.

Each is written row by row from its equations, and is tested to have the posterior of the fast model that its study
samples. Beside each is a function that takes its keyword arguments from a fit, as in
`fairjax.sample(gallery.thesis, gallery.thesis_data(fit))`.
"""

from fairjax.gallery.handicap_model import handicap, handicap_data
from fairjax.gallery.hierarchical_model import hierarchical, hierarchical_data
from fairjax.gallery.published_shoe_models import published_shoes, published_shoes_data
from fairjax.gallery.shoe_model import shoes, shoes_data
from fairjax.gallery.thesis_model import thesis, thesis_data

__all__ = [
    "handicap",
    "handicap_data",
    "hierarchical",
    "hierarchical_data",
    "published_shoes",
    "published_shoes_data",
    "shoes",
    "shoes_data",
    "thesis",
    "thesis_data",
]
