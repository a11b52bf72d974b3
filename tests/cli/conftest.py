from pathlib import Path

import pytest

from fairjax import cli

PLAIN = Path(__file__).parents[1] / "reading" / "files" / "legs" / "plain.csv"


@pytest.fixture
def run(capsys, results, tmp_path, monkeypatch):
    """Run a command in a folder that holds results.csv; give its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    results.to_csv("results.csv", index=False)
    Path("plain.csv").write_bytes(PLAIN.read_bytes())

    def run(command):
        with pytest.raises(SystemExit) as ended:
            cli.run(command.split())
        return ended.value.code, *capsys.readouterr()

    return run
