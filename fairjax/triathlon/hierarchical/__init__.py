"""The hierarchical model: each race has its own times, drawn from a population of races."""
