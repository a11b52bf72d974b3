"""These scripts recompute published tables beside their printed values."""
