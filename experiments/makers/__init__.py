"""These scripts rebuild the examples and fits that ship in the package."""
