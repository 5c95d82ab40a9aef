import numpy as np
import pytest

from campaigns import genotypes_of, mosaics
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.imputation import stages
from imputesweep.experiments.imputation.imputers import IMPUTERS

HERD = genotypes_of(mosaics(samples=50, markers=120))
PANEL, TARGETS = HERD.isel(samples=slice(20)), HERD.isel(samples=slice(20, None))


def method(name):
    return Method(name, IMPUTERS[name], IMPUTERS[name].parameters())


def on_chips(*steps):
    typed = np.arange(120)[:, None] % steps == 0
    return observe(TARGETS, chips=(np.arange(30, dtype=np.int32) % len(steps), typed), panel=PANEL)


@pytest.mark.parametrize("name", ["hmm", "knn"])
def test_each_chip_is_lifted_alone_with_the_much_denser_ones_in_its_panel(name):
    def run(observed):
        return method(name).run(observed, np.random.default_rng(0))

    found = stages.lift_chips(on_chips(7, 2, 6), run, needs_phase=stages.needs_phase(method(name)))
    shown = [(one.chip, one.observed.typed.sum(), one.observed.panel.shape[1]) for one in found]
    assert shown == [(1, 60, 20), (2, 20, 30), (0, 18, 30)]


def test_every_target_is_answered_and_keeps_its_calls():
    observed = on_chips(2, 4, 200)  # the last chip has one marker
    estimate = stages.impute(method("hmm"), observed, np.random.default_rng(0))
    known = observed.calls >= 0
    assert (estimate.calls == observed.calls)[known].all()
    assert (estimate.haplotypes.sum(axis=2) == estimate.calls).all()
    dense, sparse, none = (
        (estimate.calls != TARGETS.counts)[:, chip::3][~known[:, chip::3]].mean() for chip in range(3)
    )
    assert dense < sparse < 0.8 * none
