"""Cells to values: durations, distances, statuses and the words that result files use."""
