"""No file depends on the locale's encoding, which on Windows is rarely UTF-8."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import octmonai
from octmonai.locations import bundle_path

ROOT = Path(__file__).parents[1]


def leaves_encoding_out(call):
    name, place = getattr(call.func, "attr", ""), {"read_text": 0, "write_text": 1, "open": 2}
    if name not in place or any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    if name == "open" and call.args and getattr(call.args[0], "value", "") not in set("rwax"):
        return False  # binary, or no path's method
    return len(call.args) <= place[name]


def test_every_text_file_is_opened_with_an_encoding():
    found = [
        f"{path}:{node.lineno}"
        for folder in ("octmonai", "scripts")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and leaves_encoding_out(node)
    ]
    assert not found


def test_configs_are_ascii_because_monai_reads_them_in_the_locales_encoding():
    configs = [path for path in ROOT.glob("bundles/*/configs/**/*") if path.is_file()]
    assert configs and not [path for path in configs if not path.read_bytes().isascii()]


def test_a_model_keeps_its_class_names_in_any_locale(tmp_path):
    program = (
        "import pathlib; from octmonai.models.saving import ModelCard, save_model\n"
        "card = ModelCard(method='a', network='a', arguments={}, data={}, classes=['\\xd6dem'])\n"
        "save_model(pathlib.Path('.'), card, {})"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | locale, cwd=tmp_path, check=True
    )
    assert "Ödem".encode() in (tmp_path / "models/model.json").read_bytes()


def test_a_card_in_another_encoding_is_refused_with_the_remedy(tmp_path):
    card = shutil.copytree(bundle_path() / "models", tmp_path / "models") / "model.json"
    text = card.read_text("utf-8").replace("procedural", "Ödem")
    card.write_text(text, "utf-8-sig")
    assert octmonai.load_model(tmp_path).card.data["source"].startswith("Ödem")
    card.write_text(text, "cp1252")
    with pytest.raises(octmonai.InputError, match=r"model\.json.*Save it as UTF-8"):
        octmonai.load_model(tmp_path)


def test_a_terminal_that_lacks_a_letter_gets_the_rest():
    command = [
        sys.executable,
        "-m",
        "octmonai",
        "info",
        ROOT / "tests/stored/version1/images/a.tif",
    ]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"125" in said
