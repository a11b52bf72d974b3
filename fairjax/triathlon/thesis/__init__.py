"""The model of Curtis (2004), which fits each leg alone."""
