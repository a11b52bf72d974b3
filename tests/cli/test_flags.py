"""The library's messages name keywords, the command line's name flags, and the advice of both works."""

import ast
import logging
import re
import shlex
import warnings
from pathlib import Path

import pandas as pd
import pytest
import shoes
import typer

import fairjax as fj
from fairjax import cli
from fairjax.cli.flags import rewriting, with_flags

PACKAGE = Path(fj.__file__).parent
FILES = Path(__file__).parents[1] / "reading" / "files"
COURSE = {"swim": "1.5km", "bike": "40km", "run": "10km"}
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def library_texts():
    """Every string outside the command line and the docstrings, with a word for each value that it formats."""
    for path in PACKAGE.rglob("*.py"):
        if PACKAGE / "cli" not in path.parents:
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.JoinedStr):
                    skipped.update(node.values)
                    yield "".join(part.value if isinstance(part, ast.Constant) else "'x'" for part in node.values)
                elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
                    yield node.value


def test_no_library_message_names_a_flag():
    assert [text for text in library_texts() if re.search(FLAG, text)] == []


def test_every_keyword_in_a_message_becomes_a_flag_that_exists():
    commands = typer.main.get_command(cli.app).commands.values()
    known = {flag for command in commands for option in command.params for flag in option.opts}
    shown = [with_flags(text.replace("{!r}", "'x'").replace("`'x'=", "`course=")) for text in library_texts()]
    assert [text for text in shown if re.search(r"`[^`]*=[^`]*`", text)] == []
    named = {flag for text in shown for flag in re.findall(FLAG, text)}
    assert {"--no-screen", "--column", "--only", "--review"} <= named <= known


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('Use `model="published"`.', "Use --model published."),
        (
            "The race's legs' times; `screen=False` keeps what's left.",
            "The race's legs' times; --no-screen keeps what's left.",
        ),
        ("Give `Hints(time_unit=...)`.", "Give --time-unit."),
        ("As in `subset={'Event': 'A `b`'}`.", "As in --only 'Event=A `b`'."),
        ("Row 2 holds 'a `screen=False` b'. Use `at=...`.", "Row 2 holds 'a `screen=False` b'. Use --at."),
        ('Row 2 holds "it\'s `screen=False`".', None),
        ("Give a `Priors` for `a b` or `f(x)`.", None),
    ],
)
def test_keywords_are_rewritten_and_quoted_text_is_not(message, shown):
    assert with_flags(message) == (shown or message)


def test_notes_and_warnings_are_rewritten_only_while_a_command_runs(caplog, monkeypatch):
    log, shown = logging.getLogger("fairjax"), []
    monkeypatch.setattr(warnings, "showwarning", lambda message, *_: shown.append(str(message)))
    with rewriting(log):
        log.warning("%s of `screen=False`", "100%")
        warnings.warn("Try `draws=...`", stacklevel=1)
    log.warning("`screen=False`")
    assert caplog.messages == ["100% of --no-screen", "`screen=False`"]
    assert shown == ["Try --draws"]


def command(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        cli.run(list(map(str, words)))
    return ended.value.code, *capsys.readouterr()


def advice_of(call):
    """The first code that the call's error advises."""
    with pytest.raises(fj.InputError) as refused:
        call()
    return re.search(r"`(.+?)`", str(refused.value))[1]


def test_advice_on_distances_works_on_both_sides(capsys):
    file = FILES / "legs" / "plain.csv"
    advice = advice_of(lambda: fj.read_results([file]))
    assert eval(advice, {"read_results": fj.read_results, "file": [file]})["run_km"].eq(10).all()
    status, _, error = command(capsys, "fair", file, "--anchor", "run=10km")
    assert status == 2
    assert command(capsys, "read", file, *shlex.split(re.search(r"as in (.*)\.", error)[1]))[0] == 0


def test_advice_on_columns_works_on_both_sides(capsys, tmp_path):
    frame = pd.DataFrame({"Swim": ["25:00"], "Bike": ["1:10:00"], "Run": ["45:00"], "Run time": ["47:00"]})
    advice = advice_of(lambda: fj.read_results(frame, COURSE))
    assert fj.read_results(frame, COURSE, hints=eval(advice, {"Hints": fj.Hints}))["run_s"].tolist() == [2700]
    frame.to_csv(file := tmp_path / "race.csv", index=False)
    flags = shlex.split(re.search(r"as in (.*) for column", command(capsys, "read", file)[2])[1])
    status, output, _ = command(capsys, "read", file, *flags)
    assert (status, "2700" in output) == (0, True)


def test_advice_on_the_model_works_on_both_sides(capsys, tmp_path):
    frame = pd.DataFrame({"runner": ["A", "A", "B"], "race": ["X", "Y", "X"], "time_s": [1000, 2000, 1100]})
    assert fj.handicap.fit(frame, **eval(f"dict({advice_of(lambda: fj.handicap.fit(frame))})")).converged
    frame.to_csv(file := tmp_path / "club.csv", index=False)
    flags = re.search(r"or use (.*), which", command(capsys, "handicap", file)[2])[1].split()
    assert command(capsys, "handicap", file, *flags)[0] == 0


def test_advice_on_the_unit_works_for_effects(trial):
    columns = shoes.COLUMNS | {"time": "result", "time_unit": None, "model": "cornell"}
    frame = trial.rename(columns={shoes.COLUMNS["time"]: "result"})
    advice = advice_of(lambda: fj.effects.fit(frame, **columns)).replace("...", "'min'")
    assert fj.effects.fit(frame, **columns, hints=eval(advice, {"Hints": fj.Hints})).converged
