"""Plots that every study shares. Importing a module here loads matplotlib."""
