"""Compiled kernels follow their sources, and do without a cache where none can be kept."""

import os
import subprocess
import sys

FILES = {
    "constants": "OFFSET = 100\nUNUSED = 1\n",
    "pairs": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "helpers": "from octmonai._kernels.lanes import inline\n@inline\ndef scale(x): return 2 * x\n",
    "kernels": """
from octmonai._kernels.lanes import kernel
from octmonai.trial import helpers
from octmonai.trial.constants import OFFSET
from octmonai.trial.pairs import Pair
@kernel
def scaled(x: int): return helpers.scale(x)
@kernel
def shifted(x: int): return x + OFFSET
@kernel
def first(pair: Pair): return pair.a
""",
}
PROGRAM = """
import octmonai
octmonai.__path__.append("extra")
from octmonai.trial.kernels import Pair, first, scaled, shifted
print(scaled(5), shifted(5), first(Pair(a=1, b=2)))
print(*[len(each.stats.cache_hits) for each in (scaled, shifted, first)])
"""


def write(folder, **changes):
    (folder / "extra/trial").mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        path = folder / f"extra/trial/{name}.py"
        path.write_text(text.replace(*changes.get(name, ("", ""))), "utf-8")


def run(folder, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    command = [sys.executable, "-B", "-c", PROGRAM]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return *done.stdout.splitlines(), done.stderr


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(tmp_path):
    write(tmp_path)
    assert run(tmp_path) == ("10 105 1", "0 0 0", "")
    write(tmp_path, constants=("UNUSED = 1", "UNUSED = 2"))
    assert run(tmp_path) == ("10 105 1", "1 1 1", "")
    swapped = ("a: int\n    b", "b: int\n    a")
    write(tmp_path, constants=("100", "200"), helpers=("2 *", "3 *"), pairs=swapped)
    assert run(tmp_path) == ("15 205 1", "0 0 0", "")


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    write(tmp_path)
    blocked = tmp_path / "extra/trial/__pycache__"
    blocked.touch()  # a file in a folder's place stops even the superuser
    results, _, notes = run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert results == "10 105 1" and notes.count("NUMBA_CACHE_DIR") == 1
