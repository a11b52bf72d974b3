import pytest

from fairjax.report import style
from fairjax.report.page import Page
from fairjax.report.provenance import Provenance
from fairjax.report.text import Folded, Table


@pytest.mark.parametrize(("failed", "tag"), [(False, "<details>"), (True, "<details open>")])
def test_folded_lines_are_open_only_where_there_is_no_answer(tmp_path, failed, tag):
    folded = Folded("<b>More", ["Words", Table([["a", "b"], ["1", "2"]])])
    Page("Title", ["Answer"], checks=[folded], failed=failed).write(tmp_path / "page.html", Provenance([], []))
    inside = (tmp_path / "page.html").read_text().partition(tag)[2].partition("</details>")[0]
    assert all(part in inside for part in ("<summary>&lt;b&gt;More", "<p>Words", "<td>2"))


def test_names_that_the_font_lacks_are_numbered():
    assert style.legible(["Zürich", "Łódź"], "race") == ["Zürich", "Łódź"]
    assert style.legible(["Zürich", "대구"], "race") == ["race 1", "race 2"]
