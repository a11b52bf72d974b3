"""These scripts use batches of fits to answer research questions."""
