"""The docs' examples run, their links lead somewhere, and the API page is current."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax import cli
from fairjax.cli import watching

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
}

# `docs/tools/run_tutorials.py` runs the tutorials, and checks their output too.
EXAMPLES = [
    page for page in PAGES if page.parent.name in ("guides", "models") or page.stem in ("README", "architecture")
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line.removeprefix("fairjax ") for line in lines if line.startswith("fairjax ")]


@pytest.fixture
def files(results, trial, tmp_path, monkeypatch):
    """A folder with every file that the commands name."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    race = races.frame(races.times(random, 300), sex="F")
    race.to_csv("results.csv", index=False)
    for file, scale in {"race": 1, "sprint": 0.5, "olympic": 1, "half": 2}.items():
        (scale * race.filter(regex="_s$")).to_csv(f"{file}.csv", index=False)
    results.assign(sex=np.resize(["F", "M"], len(results))).to_csv("triathlons.csv", index=False)
    marathons = trial.rename(columns={"athlete": "name", "course": "marathon"})
    for name in ("marathons", "entries"):
        marathons.assign(time=trial["time_s"].map(fj.reading.format_duration)).to_csv(f"{name}.csv", index=False)
    for year in (2024, 2025, 2026):
        fj.pacing.example_splits(300, seed=year).to_csv(f"{year}.csv", index=False)
    fj.pacing.example_splits(300, stopped="4:00:00").assign(wave=["A", "B"] * 150).to_csv("today.csv", index=False)
    for name, table in zip(("tri", "earlier"), fj.pacing.example_triathlon(300, stopped="4:30:00"), strict=True):
        table.to_csv(f"{name}.csv", index=False)
    (club := fj.handicap.example_times(30, 5)).to_csv("club.csv", index=False)
    Path("results").mkdir()
    for name, race in club.groupby("race"):
        race[["runner", "time_s"]].to_csv(f"results/{name}.csv", index=False)
    Path("entrants.csv").write_text("runner\nRunner 1\nRunner 2\n")


@pytest.mark.thorough
@pytest.mark.parametrize("page", [page for page in EXAMPLES if commands(page)], ids=page_name)
def test_the_commands_run(page, files, capsys, monkeypatch):
    monkeypatch.setattr(watching, "watch", lambda file, update: update(file))  # once, and not until Ctrl-C
    Path("study.toml").write_text("".join(blocks(page, "toml")))
    for line in commands(page):
        command, _, target = line.partition(" > ")
        with pytest.raises(SystemExit) as ended:
            cli.run(shlex.split(command))
        output, errors = capsys.readouterr()
        assert ended.value.code == 0, f"{line}\n{errors}"
        Path(target or "output").write_text(output, encoding="utf-8")


@pytest.mark.thorough
@pytest.mark.parametrize("page", [page for page in EXAMPLES if blocks(page, "python")], ids=page_name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    checks = [passed for value in names.values() for passed in converged(value)]
    assert checks, "the page should leave a result to check"
    assert all(checks)


def converged(value):
    """Whether each result in a variable of any name has converged."""
    if isinstance(value, list):
        return [passed for item in value for passed in converged(item)]
    if isinstance(value, fj.inference.Samples):
        return [not value.diagnostics.problems()]
    if isinstance(value, pd.DataFrame):
        return [value["converged"].all()] if "converged" in value else []
    if isinstance(value, fj.pacing.Live):
        return [value.table["projected"].any()]
    if isinstance(value, fj.pacing.PacingFit) and not value.distances:
        return [value.project(fj.pacing.example_splits(9, stopped="3h"))["finish_s"].notna().any()]
    if isinstance(value, fj.triathlon.Audit):
        return [value.fit.converged]
    return [value.converged] if isinstance(value, fj.inference.Fit | fj.effects.GroupFits) else []


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", text)):
            target = (page.parent / file).resolve() if file else page
            assert target.is_file(), (page, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)], page


def test_the_api_pages_are_current_and_explain_every_argument():
    generator = runpy.run_path(str(ROOT / "docs" / "tools" / "make_api.py"))
    assert generator["pages"]() == {page: text for page, text in PAGES.items() if page.parent.name == "api"}
    assert generator["undocumented"]() == []
