"""A club's files: its results, the entries for a race, and its aliases."""
