"""The library's advice in the words of the command line, which has options in place of calls."""

from collections.abc import Iterable

from fairjax.report import advice

_ADVICE = {
    advice.CHECK_CURVE: "The intervals take the model's curve as true; --plots shows how well it fits.",
    advice.GIVE_PRESENT: "To see the present course beside it, give one race's results, or only its --distances.",
    advice.LIST_FLAGS: "The timer can list them with --review.",
    advice.LIST_PROJECTED: "The command below prints them all.",
    advice.LIST_RUNNERS: "--show runners prints them all.",
}


def for_command(lines: Iterable[str]) -> list[str]:
    """Reword the advice that ends any of the lines. Headings and tables pass through as they are."""
    return [_reworded(line) for line in lines]


def _reworded(line: str) -> str:
    for calls, options in _ADVICE.items():
        if line.endswith(calls):
            return line.removesuffix(calls) + options
    return line
