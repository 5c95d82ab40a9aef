import subprocess

import numpy as np
import pandas as pd
import pytest

from campaigns import mosaics
from imputesweep import Observed
from imputesweep.experiments.imputation.impute_knn import ImputeKnn, impute

IN_R = """
given <- commandArgs(TRUE)
calls <- as.matrix(read.table(given[1], na.strings = "-1"))
filled <- impute::impute.knn(calls, k = as.integer(given[3]), maxp = as.integer(given[4]))$data
write.table(filled, given[2], row.names = FALSE, col.names = FALSE)
"""


def dosages(calls, **parameters):
    rows = np.arange(len(calls))
    observed = Observed(rows, rows / 10, np.array(calls, np.int8), np.ones(len(calls), bool))
    return impute(observed, np.random.default_rng(0), ImputeKnn(**parameters)).dosage


def assert_as_in_r(calls, folder, k, maxp):
    np.savetxt(folder / "calls", calls, "%d")
    (folder / "knn.R").write_text(IN_R)
    subprocess.run(
        ["Rscript", "knn.R", "calls", "filled", str(k), str(maxp)], cwd=folder, check=True, capture_output=True
    )
    np.testing.assert_allclose(dosages(calls, k=k, maxp=maxp), np.loadtxt(folder / "filled"), atol=1e-6)


def test_a_gap_gets_the_mean_of_the_nearest_markers_or_else_of_its_sample():
    calls = [[0, 0, 2, -1], [0, 0, 2, 2], [0, 1, 2, 1], [2, 2, 0, 0], [-1, -1, -1, 2]]
    filled = dosages(calls, k=2)
    assert filled[0, 3] == 1.5
    assert filled[4].tolist() == [0.5, 0.75, 1.5, 2]


@pytest.mark.needs("r-bioc-impute")
@pytest.mark.parametrize(("k", "maxp"), [(1, 1500), (5, 12)])
def test_it_equals_r_with_many_gaps_and_small_clusters(tmp_path, k, maxp):
    genotype = mosaics(markers=200, missing=0.4)
    assert_as_in_r(np.where(genotype[..., 0] < 0, -1, genotype.sum(axis=2)), tmp_path, k, maxp)


@pytest.mark.needs("r-bioc-impute")
def test_it_equals_r_on_the_lectures_data(data, tmp_path):
    calls = pd.read_csv(data / "maize_gapit" / "mdp_numeric.txt.gz", sep="\t", index_col=0).to_numpy().T
    assert_as_in_r(np.where(np.random.default_rng(1).random(calls.shape) < 0.2, -1, calls), tmp_path, 10, 1500)
