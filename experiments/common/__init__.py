"""The experiments share these simulated results, real results and timers."""
