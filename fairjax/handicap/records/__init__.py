"""From results as they were read to numbered tables of runners and races, and from entries to those numbers."""
