import runpy
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTED = {
    "own_acquisition_loop": "10 B-scans of (512, 96)",
    "own_pipeline": "(1, 10, 256, 256)",
    "own_network": "(512, 96)",
    "own_method_in_the_table": "'median': ",
    "adapting_to_a_scanner": "'adapted': ",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, eye, tmp_path, monkeypatch, capsys):
    shutil.copytree(eye, tmp_path / "demo/data")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert PRINTED[path.stem] in capsys.readouterr().out
