"""Run the accelerator check, `experiments.validation.accelerator`, from any folder."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    command = [sys.executable, "-m", "experiments.validation.accelerator", *sys.argv[1:]]
    sys.exit(subprocess.call(command, cwd=Path(__file__).resolve().parents[1]))
