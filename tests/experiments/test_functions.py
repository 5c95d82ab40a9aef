"""A notebook's function has the same key in every kernel, and another after any edit that could change its numbers."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from imputesweep import Campaign, InputError, Observed, TaskError
from imputesweep.orchestrator.planning.keys import setting_key

CELL = """
import functools, dataclasses
import numba, numpy as np, pandas as pd
from numpy import nanmean
from sklearn.impute import KNNImputer
from imputesweep import Parameters

WEIGHT = 0.5
TABLE = np.arange(3)
FRAME = pd.DataFrame({"a": [1, 2]})
MODEL = KNNImputer(n_neighbors=2)

@numba.njit
def compiled(x):
    return x * 1

@functools.cache
def cached(x):
    return x + 0

@dataclasses.dataclass
class Helper:
    shift: float = 0.0

    @property
    def value(self):
        return self.shift + 0

def make(offset):
    return lambda: offset

closed = make(0)
closed.note = 1

def helper(n):
    return helper(n - 1) if n else WEIGHT

def mine(observed, k=1, kind="a"):
    unused = [TABLE[i] for i in range(3)], FRAME, MODEL, compiled, nanmean, kind in {"a", "b", "c"}
    return observed.calls * 0 + k * helper(2) + cached(0) + Helper().value + closed()
"""
EDITS = [
    ("* 0 + k", "* 0 - k"),
    ("k=1,", "k=2,"),
    ("WEIGHT = 0.5", "WEIGHT = 0.6"),
    ("if n else", "if n > 1 else"),
    ("arange(3)", "arange(1, 4)"),
    ("[1, 2]", "[1, 3]"),
    ("n_neighbors=2", "n_neighbors=3"),
    ("x * 1", "x * 2"),
    ("x + 0", "x + 1"),
    ("float = 0.0", "float = 0.1"),
    ("shift + 0", "shift + 1"),
    ("make(0)", "make(1)"),
    ("note = 1", "note = 2"),
    ("import nanmean", "import nanmedian as nanmean"),
]


def method_of(algorithm, **parameters):
    values = {"populations": {"herd": {"simulate": "livestock"}}, "scenarios": [{"mask": "random"}]}
    return Campaign(values, settings=[{"algorithm": algorithm, **parameters}]).settings[0].method


def key_of(cell, file="cell"):
    names = {"__name__": "__main__"}
    exec(compile(cell, file, "exec"), names)
    return setting_key(method_of(names["mine"]))


def test_every_edit_gives_another_key():
    assert all(CELL.count(old) == 1 for old, _ in EDITS)
    keys = [key_of(CELL), *(key_of(CELL.replace(old, new)) for old, new in EDITS)]
    assert len(set(keys)) == len(keys)


def test_comments_and_a_new_kernel_keep_the_key():
    assert key_of("# a remark\n\n" + CELL + "\nOTHER = 1", "another cell") == key_of(CELL)
    script = (
        f"{CELL}\nfrom imputesweep.experiments.contract.fingerprints import Fingerprint as F\nprint(F(mine).checksum)"
    )
    kernels = [
        subprocess.Popen(
            [sys.executable, "-Pc", script], env=os.environ | {"PYTHONHASHSEED": seed}, stdout=subprocess.PIPE
        )
        for seed in "12"
    ]
    first, second = (kernel.communicate()[0] for kernel in kernels)
    assert first == second != b""


@pytest.mark.parametrize(
    "cell", ["import tools\ndef mine(o): return tools.fill(o)", "def mine(o):\n import tools\n return 1"]
)
def test_a_module_in_the_working_folder_is_part_of_the_key(tmp_path, monkeypatch, cell):
    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for value in (1, 22):
        (tmp_path / "tools.py").write_text(f"def fill(observed):\n    return {value}\n")
        keys.add(key_of(cell))
        sys.modules.pop("tools", None)
    assert len(keys) == 2


@pytest.mark.parametrize("path", ['"data/w.txt"', 'Path("data/w.txt")', 'DATA / "w.txt"', "file"])
def test_a_file_that_it_names_is_part_of_the_key(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    names = {"__name__": "__main__", "Path": Path, "DATA": tmp_path / "data"}
    exec(f"def mine(observed, file=None): return open({path}).read()", names)
    keys = set()
    for content in ("1", "22", "1"):
        (tmp_path / "data" / "w.txt").write_text(content)
        keys.add(setting_key(method_of(names["mine"], file="data/w.txt" if path == "file" else None)))
    assert len(keys) == 2


OBSERVED = Observed(np.arange(2), np.arange(2.0), np.array([[2, -1, -1], [-1, -1, 0]], np.int8), np.ones(2, bool))


def test_what_a_function_returns_becomes_calls_and_dosages():
    def mine(observed, rng, level: float = 0.0):
        return np.array([[0, np.nan, level], [-1, 2.2, 1 + 0 * rng.random()]])

    method = pickle.loads(pickle.dumps(method_of(mine, level=0.7)))
    estimate = method.run(OBSERVED, np.random.default_rng(0))
    assert estimate.calls.tolist() == [[2, -1, 1], [-1, 2, 0]]
    np.testing.assert_allclose(estimate.dosage, [[2, 2, 0.7], [0, 2, 0]])
    with pytest.raises(TaskError, match=r"shape \(3, 2\), and should return numbers of shape \(2, 3\)"):
        method_of(lambda observed: observed.calls.T).run(OBSERVED, np.random.default_rng(0))


def test_a_function_that_cannot_serve_is_refused_before_any_task():
    def mean(observed):
        return observed.calls

    def mine(observed, width: int = 1):
        return endless

    endless = (number for number in range(3))
    with pytest.raises(InputError, match="mean is the name of an algorithm already"):
        method_of(mean)
    with pytest.raises(InputError, match="mine refers to something that cannot be sent to the workers"):
        method_of(mine)
    endless = None
    with pytest.raises(InputError, match="unknown parameter 'widht'; did you mean 'width'"):
        method_of(mine, widht=2)
