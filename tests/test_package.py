import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
import tomllib

import imputesweep
from support import ROOT

FOLDERS = ("orchestrator", "experiments", "storage")


def test_the_wheel_would_hold_every_subpackage():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {path.parent.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}
    assert set(listed) == {"imputesweep", *(".".join(["imputesweep", *path.parts]) for path in found)}


def test_every_import_is_declared_and_one_of_a_librarys_internals_has_an_upper_bound():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounds = dict(line.replace("scikit-learn", "sklearn").replace("-", "_").split(">=") for line in listed)
    source = "".join(path.read_text("utf-8") for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    statement = r"^ *(?:from|import) ([a-z]\w*)([\w.]*)(?: import .*| as \w+|  #.*)?$"
    imports = set(re.findall(statement, source, re.MULTILINE))
    assert ("numba", ".core") in imports
    for library, module in imports:
        if library not in {*sys.stdlib_module_names, "imputesweep"}:
            assert library in bounds
            assert "<" in bounds[library] or not re.search(r"\.(core\b|_)", module), library + module


def loaded_by(module):
    code = f"import sys, imputesweep.{module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split())


def test_help_loads_no_heavy_library():
    assert not {"numpy", "pydantic", "dask", "xarray", "zarr"} & loaded_by("orchestrator.cli")


def test_status_loads_no_compiler():
    assert "numba" not in loaded_by("orchestrator.running.status")


def test_every_public_name_is_there():
    assert all(callable(getattr(imputesweep, name)) for name in imputesweep.__all__)


def test_the_examples_in_docstrings_hold():
    names = [
        module.name
        for folder in FOLDERS
        for module in pkgutil.walk_packages([str(ROOT / folder)], f"imputesweep.{folder}.")
    ]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(outcome.attempted for outcome in outcomes) > 5
    assert not any(outcome.failed for outcome in outcomes)
