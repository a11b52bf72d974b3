"""The parts of a table of earlier results: its races, and its times."""
