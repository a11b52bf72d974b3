"""Figures printed in S. M. Curtis (2004), The "Fair" Triathlon, MS project, Brigham Young University."""

from fairjax.triathlon.core import Params

# Table 4.5: posterior means, SDs and 95% limits.
MEANS = {
    "swim": Params(3.381, 4.463, 0.561, 0.039, 3.204),
    "bike": Params(4.731, 6.083, 0.008, 0.011, 46.231),
    "run": Params(3.833, 5.778, 0.048, 0.046, 3.256),
}
SDS = {
    "swim": Params(0.029, 0.019, 0.028, 0.004, 0.758),
    "bike": Params(0.051, 0.013, 0.0004, 0.001, 5.451),
    "run": Params(0.035, 0.024, 0.002, 0.004, 1.375),
}
LIMITS_LEVEL = 0.95
LOWER = {
    "swim": Params(3.325, 4.424, 0.508, 0.032, 1.802),
    "bike": Params(4.624, 6.056, 0.007, 0.009, 35.322),
    "run": Params(3.772, 5.731, 0.044, 0.038, 1.030),
}
UPPER = {
    "swim": Params(3.440, 4.501, 0.616, 0.047, 4.792),
    "bike": Params(4.830, 6.108, 0.009, 0.014, 57.077),
    "run": Params(3.906, 5.825, 0.052, 0.054, 6.327),
}

# From Table 3.1: the shortest and longest legs in its data, in miles.
RANGES = {"swim": (0.249, 7.2), "bike": (9.32, 336.0), "run": (3.0, 78.6)}
