"""Rebuild the simulated example that ships in the package."""

from pathlib import Path

from simulation import simulated_results

if __name__ == "__main__":
    path = Path(__file__).parents[1] / "fairjax" / "triathlon" / "simulated_example.csv.gz"
    simulated_results(seed=2004).to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})
