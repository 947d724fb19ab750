"""Every `sh` and `python` block of the manual runs, page by page, on small simulated files.

A `console` block does not: it needs a network, Docker, real recordings or hours.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from octmonai import Scanner, reconstruct
from octmonai.classification import networks as classifier
from octmonai.cli import main
from octmonai.io.profiles import save_scanner
from octmonai.signal.display import to_picture

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("bundles/*/docs/README.md")]

# All that is changed: what CI itself has run is left out, and jobs are made short.
CHANGES = {
    r"(?m)^.*\.venv/bin/.*$": "",
    r"(--(max_)?minutes) \d+": r"\1 0.005",
    r"--method pix2pix": r"--method unet --minutes 0.005",
    r"(manifest.csv) --output_dir": r"\1 --max_minutes 0.005 --output_dir",
    r"(reproduce_papers.py.*) --out": r"\1 --minutes 0.01 --steps generalisation --out",
    r"(study generalisation.*) --out": r"\1 --minutes 0.005 --out",
    r"study bits (\S+) (?!.*--bits)": r"study bits \1 --bits 4 ",
    r"--bits 4 6 8": "--bits 4",
    r"simulate retina": r"simulate retina --bscans 2",
    r"(simulate breast.*) --out": r"\1 --subjects 6 --bscans 1 --out",
}
# The shell splits and expands the words. Python then runs here, since starting it takes seconds.
RECORD = """set -e
later() { printf '%s\\0' "$@" $'\\n' >>"$CALLS"; }
octmonai() { if [ "$1" = bundles ]; then command octmonai bundles; else later octmonai "$@"; fi; }
python() { later python "$@"; }
"""


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture(scope="module")
def files(tmp_path_factory, eye, codes, scanner, cohort, stripes, write_vol):
    """What the manual supposes a user to have."""
    folder = tmp_path_factory.mktemp("manual")
    for name in ("scans", "sites", "mirrors", "arms", "exports", "low", "full", "new"):
        (folder / name).mkdir()
    shutil.copytree(eye, folder / "demo/data")
    shutil.copytree(stripes, folder / "images")
    shutil.copytree(cohort, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("scanner*"))
    cases = ["subject,label,image"]
    for number, path in enumerate(cohort.glob("*/*/intensity.npy")):
        shutil.copy(path, folder / f"sites/p{number}.npy")
        cases.append(f"p{number},{path.parts[-3]},synthetic/p{number}/synthetic_dopu.npy")
    (folder / "cases.csv").write_text("\n".join(cases))
    for name in ("mlflow", "scripts", "bundles"):
        (folder / name).symlink_to(ROOT / name)

    save_scanner(scanner.replace(dtype="uint16", alines=codes.shape[1]), folder / "scanner.yaml")
    np.save(folder / "fringes.npy", codes)
    codes.tofile(folder / "scan.raw")
    codes[:5].tofile(folder / "scans/a.raw")
    codes[5:].tofile(folder / "scans/b.raw")
    source = 2000 * np.exp(-(np.linspace(-1.5, 1.5, 1024) ** 2)) + np.zeros((len(codes[0]), 1))
    np.uint16(source).tofile(folder / "arms/reference.raw")
    for depth in (80, 200, 330):
        fringe = np.cos(2 * np.pi * depth * scanner.places() / 1024)
        np.uint16(source * (1 + fringe / 3)).tofile(folder / f"mirrors/{depth}.raw")
    (folder / "layout.yaml").write_text("samples: 1024\nbit_depth: 12\ndtype: uint16\nalines: 96\n")

    write_vol(folder / "eye.vol", 10 ** (reconstruct(codes[:2], scanner) / 10 + 3))
    for name, bits, count in (
        ("full", None, 5),
        ("low", 5, 5),
        ("new", 5, 1),
        ("exports", None, 1),
    ):
        for number, image in enumerate(reconstruct(codes[:count], scanner, bits)):
            picture = Image.fromarray(np.uint8(255 * to_picture(image, scanner)))
            picture.save(folder / f"{name}/{number}.png")
    return folder


def run_shell(block, calls):
    for pattern, replacement in CHANGES.items():
        block = re.sub(pattern, replacement, block)
    calls.write_text("")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"CALLS": str(calls), "PATH": path}
    subprocess.run(["bash", "-c", RECORD + block], env=environment, check=True)
    for call in calls.read_text().split("\0\n\0")[:-1]:
        program, *words = call.split("\0")
        if program == "octmonai":
            assert main(words) == 0, words
        elif words[0] == "-m":
            sys.argv = words[1:]
            runpy.run_module(words[1], run_name="__main__")
        else:
            sys.argv = words
            runpy.run_path(words[0], run_name="__main__")


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(PAGES) if blocks(page)],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_run(page, files, request, resnet_weights, tmp_path, monkeypatch):
    folder, text = shutil.copytree(files, tmp_path / "user", symlinks=True), str(blocks(page))
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(classifier, "_download", lambda: resnet_weights)
    if page.parent.parent.parent.name == "bundles":
        (folder / "configs").symlink_to(page.parents[1] / "configs")
    if re.search(r"(model|export) run", text) and "--out run" not in text:
        request.getfixturevalue("train")(folder / "run", bits=[4, 5])
    if "--out layout.yaml" in text:
        (folder / "layout.yaml").unlink()
    if "synthesis-run" in text:
        shutil.copytree(request.getfixturevalue("synthesizer"), folder / "synthesis-run")

    before, names = set(folder.rglob("*")), {}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        else:
            run_shell(block, tmp_path / "calls")
    promised = re.findall(r"--(?:out|output_dir|filepath) ([\w./-]+)", text)
    assert all(Path(name).exists() for name in promised)
    assert set(folder.rglob("*")) > before or names


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_profile_key_is_documented():
    page = (ROOT / "docs/scanner.md").read_text("utf-8")
    assert {key for key in Scanner.model_fields if f"`{key}`" not in page} == {"version"}
