import numpy as np
import pytest

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.imputation import ld_knn


def run(calls, typed=None, panel=None, **parameters):
    calls, nowhere = np.array(calls, np.int8), np.zeros(len(calls))
    observed = Observed(nowhere.astype(np.int64), nowhere, calls, nowhere == 0 if typed is None else typed, panel)
    return ld_knn.impute(observed, None, ld_knn.LdKnn(**parameters))


def test_on_paper():
    # Marker 1 is the one in LD. On it samples 1, 2 and 3 differ from sample 0 by 0, 1 and 1: weights 1, 1/2 and 1/2.
    estimate = run([[-1, 2, 1, 0, 0, 0], [2, 2, 1, 1, 0, 0], [0, 1, 2, 0, 2, 1]], k=3, l=1)
    assert (estimate.calls[0, 0], estimate.dosage[0, 0]) == (2, 1.25)


def test_a_sample_with_no_calls_gets_the_commonest_genotype():
    estimate = run([[-1, 2, 2, 0], [-1, 1, 1, 0], [-1, -1, -1, -1]])
    assert estimate.calls[:, 0].tolist() == [2, 1, 0]
    assert estimate.dosage[:, 0] == pytest.approx([4 / 3, 2 / 3, 0])


@pytest.mark.parametrize("panel_size", [0, 25])
def test_it_equals_a_plain_loop(panel_size, monkeypatch):
    monkeypatch.setattr(ld_knn, "_CELLS_AT_ONCE", 200)
    rng = np.random.default_rng(2)
    genotype = rng.integers(2, size=(24, 40, 2), dtype=np.int8)
    n_targets, typed = 40 - panel_size, np.arange(24) % 3 > 0 if panel_size else np.ones(24, bool)
    known = genotype.sum(axis=2).astype(float)
    known[:, :n_targets][(rng.random((24, n_targets)) < 0.15) | ~typed[:, None]] = np.nan
    panel = genotype[:, n_targets:] if panel_size else None
    estimate = run(np.nan_to_num(known[:, :n_targets], nan=-1), typed, panel, k=4, l=8)

    ld = np.abs(np.corrcoef(np.where(np.isnan(known), np.nanmean(known, axis=1, keepdims=True), known))).round(4)
    for marker, target in np.argwhere(np.isnan(known)):
        linked = known[[m for m in np.argsort(-ld[marker], kind="stable") if m != marker and typed[m]][:8]]
        distance = 1 + np.nanmean(np.abs(linked - linked[:, [target]]), axis=0)
        nearest = [s for s in np.argsort(distance, kind="stable") if not np.isnan(known[marker, s])][:4]
        votes = np.bincount(known[marker, nearest].astype(int), 1 / distance[nearest], minlength=3)
        assert votes[estimate.calls[marker, target]] == pytest.approx(votes.max())
        assert estimate.dosage[marker, target] == pytest.approx(votes @ [0, 1, 2] / votes.sum())
