"""These scripts test answers against held-out results, known truths and reference posteriors."""
