import re
import shutil
from pathlib import Path

import pytest

from octmonai import Scanner

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "result"), [("README.md", "better"), ("docs/bundles.md", "item['image']")]
)
def test_the_python_examples_run(page, result, eye, tmp_path, monkeypatch):
    shutil.copytree(eye, tmp_path / "demo/data")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search("```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1], names)
    assert len(eval(result, names)) == 10


def test_every_profile_key_is_documented():
    page = (ROOT / "docs/scanner.md").read_text("utf-8")
    assert {key for key in Scanner.model_fields if f"`{key}`" not in page} == {"version"}
