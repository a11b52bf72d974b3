"""No module imports itself by way of others, not even within a function or for its types alone."""

from __future__ import annotations

import ast
import graphlib
from pathlib import Path

import pytest

import fairjax

ROOT = Path(fairjax.__file__).parent


def imports(root):
    """The modules of a package that each of its modules names in an import statement, wherever that stands."""
    files = {
        ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in root.rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        named = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                named |= {member if member in files else node.module for member in members}
        graph[module] = named & files.keys()
    return graph


def test_there_is_no_circle():
    graph = imports(ROOT)
    # The root only lists the packages, and loads each when it is first used.
    graph["fairjax"] = set()
    graphlib.TopologicalSorter(graph).prepare()


def test_a_hidden_circle_is_found(tmp_path):
    (package := tmp_path / "study").mkdir()
    (package / "result.py").write_text("def plot():\n    from study import plots\n")
    (package / "plots.py").write_text("if TYPE_CHECKING:\n    from study.result import Fit\n")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports(package)).prepare()
