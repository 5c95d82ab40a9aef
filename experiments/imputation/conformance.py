"""The contract of an imputer, as checks that its author can run. The built-in imputers pass the same ones."""

import pickle
from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING
from ..contract.algorithm import Algorithm, Method
from ..contract.observed import Estimate, Observed
from ..contract.parameters import validate
from ..contract.seeds import named_rng

_MARKERS, _TARGETS, _PANEL = 60, 12, 38
_ROUNDING = 1e-3  # of a dosage


def check_algorithm(algorithm: Algorithm[Observed, Estimate], **parameters: object) -> None:
    """Run an imputer on small, awkward cases, and raise AssertionError at the first promise that it breaks.

    The cases have inbred and outbred samples, with a panel and without, unless the algorithm needs one. Each has a
    marker with no calls, one that does not vary, and markers that share a position. `parameters` are those of a
    campaign's settings block. Accuracy is not judged: that is what a campaign is for.

    >>> from imputesweep.experiments.imputation import naive
    >>> check_algorithm(Algorithm(naive.mean))
    """
    try:
        pickle.dumps(algorithm)
    except (pickle.PicklingError, AttributeError, TypeError):
        raise AssertionError("it cannot reach the workers: define its functions at the top of a module") from None
    method = Method("it", algorithm, validate(algorithm.parameters, parameters))
    preparation = method.preparation()
    for case, observed in _cases():
        has_panel = observed.panel is not None
        if ("panel" in algorithm.needs and not has_panel) or ("gaps" in algorithm.needs and has_panel):
            continue
        prepared = preparation.run(observed, named_rng("preparation")) if preparation and has_panel else None
        estimate, again = (method.run(observed, named_rng("run"), prepared) for _ in range(2))
        if broken := next(_broken_promises(algorithm, observed, estimate), None):
            raise AssertionError(f"on {case}: {broken}")
        if not (np.array_equal(estimate.calls, again.calls) and np.array_equal(estimate.dosage, again.dosage)):
            raise AssertionError(f"on {case}: the same seed gave another estimate; draw all chance from `rng`")


def _cases() -> Iterator[tuple[str, Observed]]:
    markers = np.arange(_MARKERS)
    place = np.minimum(markers, markers // 20 * 20 + 17) + 1  # the last three of every twenty share one
    position, cm = 100_000 * place, place / 10
    for kind in ("inbred", "outbred"):
        genotype = _mosaics(inbred=kind == "inbred")
        calls = np.where(genotype[..., 0] == MISSING, MISSING, genotype.sum(axis=2)).astype(np.int8)
        yield f"{kind} samples with gaps", Observed(position, cm, calls, typed=np.ones(_MARKERS, bool))

        typed = markers % 2 == 0
        on_chip = np.where(typed[:, None], calls[:, :_TARGETS], np.int8(MISSING))
        unphased_panel = np.sort(genotype[:, _TARGETS:], axis=2)
        yield f"{kind} targets with a panel", Observed(position, cm, on_chip, typed, unphased_panel)


def _mosaics(*, inbred: bool) -> NDArray[np.int8]:
    """Make (markers, samples, 2) genotypes that copy six founders in stretches, with some calls missing."""
    rng, samples = named_rng("mosaics"), _TARGETS + _PANEL
    founders = rng.integers(2, size=(_MARKERS, 6), dtype=np.int8)
    copied = rng.integers(6, size=(_MARKERS // 15, samples, 1 if inbred else 2)).repeat(15, axis=0)
    haplotypes = founders[np.arange(_MARKERS)[:, None, None], copied]
    genotype = np.broadcast_to(haplotypes, (_MARKERS, samples, 2)).copy()
    genotype[rng.random((_MARKERS, samples)) < 0.05] = MISSING
    genotype[5] = MISSING
    genotype[6] = 0
    return genotype


def _broken_promises(algorithm: Algorithm[Observed, Estimate], observed: Observed, estimate: object) -> Iterator[str]:
    """Yield what is wrong with an estimate. Each check relies on those before it."""
    if not isinstance(estimate, Estimate):
        yield f"it returned a {type(estimate).__name__}, and not an imputesweep.Estimate"
        return
    shape, known = observed.calls.shape, observed.calls != MISSING
    for name, values, dtype in [("calls", estimate.calls, np.int8), ("dosage", estimate.dosage, np.float32)]:
        if not isinstance(values, np.ndarray) or values.shape != shape or values.dtype != dtype:
            yield f"`{name}` should be an array of {dtype.__name__} with the shape of `observed.calls`, {shape}"
        if not np.array_equal(values[known], observed.calls[known]):
            yield f"`{name}` does not give the observed calls back as they were"
    if not np.isin(estimate.calls, (0, 1, 2, MISSING)).all():
        yield "`calls` should be 0, 1 or 2, or -1 where there is no answer"
    if not (np.abs(estimate.dosage - 1) <= 1 + _ROUNDING).all():
        yield "every dosage should be a number from 0 to 2"

    if estimate.haplotypes is not None:
        if estimate.haplotypes.shape != (*shape, 2):
            yield f"`haplotypes` should have the shape {(*shape, 2)}"
        answered = estimate.calls != MISSING
        if not np.array_equal(estimate.haplotypes.sum(axis=2)[answered], estimate.calls[answered]):
            yield "`haplotypes` do not add up to `calls`"
    if estimate.r2 is not None and (estimate.r2.shape != shape[:1] or not (np.abs(estimate.r2 - 0.5) <= 0.5).all()):
        yield "`r2` should have a number from 0 to 1 for each marker"
    for name, value in estimate.chosen.items():
        if name not in algorithm.reported or not isinstance(value, Real):
            yield f'`chosen` has {name} = {value!r}; it takes numbers, for "auto" parameters and the names in `reports`'
