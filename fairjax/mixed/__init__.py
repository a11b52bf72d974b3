"""Gaussian mixed models with crossed effects, on which the shoe study and the handicaps are built."""
