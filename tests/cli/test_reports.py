"""The pages of `--report`."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fairjax as fj

# It would run as a script in a page, as a formula in a spreadsheet, and fail as mathematics in a plot.
NAME = "=<script>document.title='ran'</script>$\\bad{$"
COMMANDS = {
    "fair": "fair --anchor run=10km",
    "audit": "audit plain.csv --distances swim=1.5km,bike=40km,run=10km",
    "effect": "effect shoes.csv --time time_s --treatment shoe --athlete athlete --course course",
    "project": "project today.csv --fan 1",
    "handicap": "handicap club.csv --typical 40min",
}


@pytest.fixture
def report(run, trial):
    """Write a command's page, from files in which something is called NAME. Give its text and the command's output."""
    trial.replace({trial["course"][0]: NAME}).to_csv("shoes.csv", index=False)
    fj.pacing.example_splits(80, stopped="2:50:00").assign(name=NAME).to_csv("today.csv", index=False)
    fj.handicap.example_times(30, 5).replace({"Runner 2": NAME, "Race 2": NAME}).to_csv("club.csv", index=False)

    def report(command):
        status, output, errors = run(f"{COMMANDS[command]} --report {Path.cwd()}/page.html")
        assert status == 0, errors
        return Path("page.html").read_text(encoding="utf-8"), output

    return report


@pytest.mark.thorough
@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_has_its_parts_in_order_and_names_stay_text(report, command):
    page, output = report(command)
    parts = ['id="answer"', "data:image/png", "What was read", "<h2>Checks", f"<pre>fairjax {command}"]
    assert sorted(parts, key=page.index) == parts
    assert not any(text in page for text in ("<script", "http:", "https:", str(Path.cwd())))
    if command in ("project", "handicap"):
        assert "&lt;script&gt;" in page
        assert f"'{NAME}" in output


def test_a_page_in_a_browser_fits_a_phone_and_fetches_nothing(report):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    report("handicap")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("page.html").resolve().as_uri())
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("#answer").bounding_box()["y"] < 150
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert page.title() == "Club handicaps"
        assert page.get_by_role("rowheader", name=NAME).count() == 3
        assert [url for url in requests if not url.startswith("data:")] == [address]


@pytest.mark.thorough
def test_a_notebook_gets_a_table_and_names_stay_text(fitted):
    shown = type(fitted)(fitted.groups, fitted.coords, fitted.spec | {"source": NAME})._repr_html_()
    assert all(part in shown for part in ("<table", "swim.tau1", "&lt;script&gt;"))
