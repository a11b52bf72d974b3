"""`fairjax devices`."""

import json
import shutil
import sys
from typing import Any

from fairjax.cli import options


def devices(as_json: options.AsJson = False) -> None:
    """Say which devices JAX finds, and what a fit will use."""
    from fairjax import devices
    from fairjax.inference import Options, cache, threads

    used, defaults = devices.in_use(), Options()
    facts: dict[str, Any] = {"platform": used[0].platform, "devices": [device.device_kind for device in used]}
    facts |= {"cores": threads.cores(), "precision": defaults.precision, "chains": defaults.chains}
    facts |= {"superchains": defaults.superchains, "versions": cache.versions()}
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    how = "short chains, tuned by ChEES and checked by nested R-hat" if defaults.superchains else "chains"
    print(f"Found: {len(used)} x {used[0].device_kind} ({facts['platform']}), and {facts['cores']} CPU cores.")
    print(f"A fit will use: {defaults.precision}, and {defaults.chains} {how}.")
    if len(used) > 1:
        print(f"Chains and batches of fits are shared among all {len(used)} devices.")
    if devices.on_cpu() and shutil.which("nvidia-smi"):
        print("An NVIDIA driver is installed, but JAX is not using it.")
        print('Install the extra: pip install ".[cuda13]", or ".[cuda]" for CUDA 12.')
    if facts["platform"] == "gpu" and sys.version_info < (3, 12):
        print("The JAX of Python 3.11 is very slow on a GPU for some float32 models. Use Python 3.12 or later.")
    print("Versions:", ", ".join(f"{name} {version}" for name, version in facts["versions"].items()))
