"""Where a page's answer came from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Provenance(NamedTuple):
    """The `account` of what was read and set aside, and the `facts` and any `command` that repeat the answer."""

    account: Sequence[str]
    facts: Sequence[str]
    command: str | None = None


def recorded(*specs: Mapping[str, Any]) -> Provenance:
    """Tell what the specifications of a fit, or of each group's fit, record of its data, seed and versions."""
    account = [line for spec in specs for line in _account(spec)]
    facts, versions = [], specs[0].get("versions", {})
    if {"fairjax", "jax"} <= versions.keys():
        facts.append(f"Fitted by fairjax {versions['fairjax']} with JAX {versions['jax']}.")
    if (seed := specs[0].get("sampling", specs[0].get("reml", specs[0])).get("seed")) is not None:
        facts.append(f"The seed was {seed}.")
    return Provenance(account, facts)


def _account(spec: Mapping[str, Any]) -> list[str]:
    if not (rows := spec.get("rows")):
        return []
    group = f"{spec['group']}: " if spec.get("group") else ""
    source = f" from {spec['source']}" if spec.get("source") else ""
    used = f"{group}Of {rows.get('read', rows['used']):,} rows{source}, {rows['used']:,} were used."
    reasons = [f"{reason} ({count:,})" for reason, count in rows.get("set_aside", {}).items() if count]
    return [used, f"Set aside: {'; '.join(reasons)}."] if reasons else [used]
