"""The Python examples of release 0.1.0's manual. Users' programs look like these, and must keep working."""

import subprocess
import sys

import pytest

from campaigns import mosaics, write_vcf

PLUGIN = """
import numpy as np
from imputesweep import Algorithm, Estimate, Observed, Parameters


class Constant(Parameters):  # a pydantic model; each field can be swept
    genotype: int = 0


def impute(observed: Observed, rng: np.random.Generator, parameters: Constant) -> Estimate:
    calls = np.where(observed.calls < 0, parameters.genotype, observed.calls).astype(np.int8)
    return Estimate(calls, dosage=calls.astype(np.float32))


CONSTANT = Algorithm(impute, Constant)

from imputesweep.experiments.imputation.phasers import phased_by_hmm

PREPARED = Algorithm(impute, Constant, preparation=phased_by_hmm)
"""

CAMPAIGN = """
replicates = 2
[populations.maize]
path = "maize.vcf"
[[scenarios]]
mask = "array"
every = 5
targets = 10
panel_size = 100
[[settings]]
algorithm = "beagle"
ne = 1e3
phaser = "hmm"
[[settings]]
algorithm = "constant"
[[settings]]
algorithm = "prepared"
genotype = 2
"""

# Beside the examples stand only the assertions, the line that makes `calls`, and one worker in place of four.
SCRIPT = """
import imputesweep

results = imputesweep.run("maize.toml", workers=1)  # or: imputesweep.open_results("maize.toml")
results.sel(algorithm="beagle")["genotype_error"].mean("replicate")
assert (results["status"] == 1).all()
assert (results.sel(algorithm="prepared")["preparation_seconds"] > 0).all()

summary = imputesweep.summarize(results, by=["ne", "panel_size"])
assert summary["genotype_error"].sel(panel_size=100).to_pandas().index.tolist() == [1000]

sums = imputesweep.open_results("maize.toml", population="maize")["marker_sums"]
error_by_marker = sums.sel(count="wrong") / sums.sel(count="hidden")
assert 0 < error_by_marker.mean() < 1

answer = imputesweep.compare(imputesweep.open_results("maize.toml"))
assert answer["best"].values[0].startswith("beagle")
assert answer["difference"].where(answer["tied"]).count() == 1

import xarray

truth = xarray.open_zarr("maize.out/truths/maize.zarr")
copies = truth.call_genotype.sum("ploidy")  # 0, 1 or 2; negative where missing
assert copies.shape == (60, 110) and (copies < 0).any()

import numpy

calls = copies.values[:5].clip(-1).astype("int8")

from imputesweep.experiments.phasing.ee import Ee, estimate

found = estimate(calls, numpy.random.default_rng(1), Ee())  # calls: (markers, individuals) int8, -1 for missing
found.pairs.haplotypes, found.pairs.frequencies(), found.standard_error, found.interval
assert abs(found.pairs.frequencies().sum() - 1) < 1e-6
"""


@pytest.mark.needs("beagle")
def test_the_examples_run_unchanged(tmp_path, monkeypatch):
    (about := tmp_path / "site" / "my_imputers-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: my_imputers\nVersion: 1\n")
    entries = "[imputesweep.imputation]\nconstant = my_imputers:CONSTANT\nprepared = my_imputers:PREPARED\n"
    (about / "entry_points.txt").write_text(entries)
    (about.parent / "my_imputers.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=":")
    write_vcf(tmp_path / "maize.vcf", mosaics(samples=110, missing=0.01))
    (tmp_path / "maize.toml").write_text(CAMPAIGN)
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
