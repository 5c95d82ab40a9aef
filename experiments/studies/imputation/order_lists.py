"""The lists to order: a chip's markers, and the samples to type densely.

A replicate keeps its targets out of a design, so that they can score it. These lists are made from all samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ....storage.errors import InputError, at
from ....storage.messages import counted, note, some
from ....storage.results.reading import parameters_of, source_of
from ....storage.truths.truth import Truth, read_array
from ...contract.population import Population, chromosomes_in_use
from ...contract.seeds import named_rng
from ...designs.chips import listed_markers
from ...designs.covering import Choice, covering_samples, design_covering
from ...designs.informative import designed_chip
from ...designs.real_chips import dense_chip
from ...designs.splits import Split, design_split, unpack
from ...report.presentation import Frame, Selection, Values
from ...report.stores import find_truth
from ...statistics.attributes import attributes_of
from .array_chips import briefs, chip_markers, described
from .masks import ArrayMask

ENOUGH_OF_CHIP = 0.5  # share of its markers that a sample must have, to be chosen by its calls


def marker_lists(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    """Yield the markers of each scenario's chip."""
    return _lists(results, selection, _marker_list, lambda values: values["mask"] == "array")


def sample_lists(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    """Yield the samples of each scenario that has a `panel_pick`."""
    draw = partial(_sample_list, seed=attributes_of(results).seed)
    return _lists(results, selection, draw, lambda values: bool(values.get("panel_pick")))


def _lists(
    results: xr.Dataset,
    selection: Selection,
    make: Callable[[Population, ArrayMask], tuple[Frame, list[str]]],
    has_list: Callable[[Values], bool],
) -> Iterator[Frame]:
    scenarios = zip(results["scenario"].values.tolist(), parameters_of(results, "scenario"), strict=True)
    asked = {label: values for label, values in scenarios if selection.only in (None, label) and has_list(values)}
    if len(asked) > 1:
        note(f"these are the lists of {len(asked):,} scenarios; --scenario gives the one to order")
    population_of = cache(partial(_population, results))
    for label, values in asked.items():
        if population := population_of(values["population"]):
            with at(label):
                rows, notes = make(population, _mask(results, values))
            for text in notes:
                note(f"{label}: {text}")
            yield rows.assign(scenario=label)


def _population(results: xr.Dataset, name: str) -> Population | None:
    """Open a population as the campaign that made the results had it."""
    if (truth := find_truth(results, name)) is None:
        return None
    if (use := attributes_of(results).uses.get(name)) is None:
        raise InputError(f"the results do not say which chromosomes of {name!r} were used; `imputesweep run` adds that")
    return Population(replace(truth, repeat_rule=use.repeats), chromosomes_in_use(truth, use.chromosomes))


def _mask(results: xr.Dataset, values: Values) -> ArrayMask:
    """Restore a scenario's parameters. Files lie beside the campaign's folder, or where Python made the campaign."""
    mask = ArrayMask(**{name: values[name] for name in ArrayMask.model_fields if values.get(name) is not None})
    home = source_of(results).parent.parent
    files = {name: home / path for name, path in mask if isinstance(path, Path) and (home / path).exists()}
    return mask.model_copy(update=files)


def _split(truth: Truth, mask: ArrayMask, dense: NDArray[np.bool_] | bool) -> Split:
    """Find who may be on either side. The groups of panel E differ between replicates, so there any may be."""
    sides = mask.model_copy(update={"panel": None}) if mask.has("E") else mask
    return design_split(truth, sides.model_copy(update={"panel_size": None}), dense=dense)[0]


def _chip(population: Population, mask: ArrayMask) -> tuple[NDArray[np.bool_], list[str]]:
    """Mark the markers of a scenario's chip, and say what they come from."""
    dense = dense_chip(population.truth, mask.panel_chip)
    held, notes = chip_markers(population, dense, described(mask))
    if not mask.is_designed:
        return held, notes
    split = _split(population.truth, mask, dense.samples)
    samples = np.union1d(split.whole_panel(), np.flatnonzero(unpack(split.eligible)))
    (brief,) = briefs(population, dense, [mask])
    source = f"designed from all {counted(len(samples), 'suitable sample')}; each replicate scored its own panel's chip"
    return designed_chip(population, brief, samples), [*notes, source]


def _marker_list(population: Population, mask: ArrayMask) -> tuple[Frame, list[str]]:
    truth = population.truth
    held, notes = _chip(population, mask)
    required, _ = listed_markers(truth, mask.required_markers)
    rows = np.flatnonzero(held | required)
    names, alleles = read_array(truth, "variant_id"), read_array(truth, "variant_allele")[rows]
    if ambiguous := sorted(set(names[rows].tolist()) & set(np.delete(names, rows).tolist())):
        notes = [*notes, f"markers off the chip have these names too, so order by position: {some(ambiguous)}"]
    columns = {
        "marker": names[rows].astype(object),
        "chromosome": np.array(list(truth.chromosomes), object)[read_array(truth, "variant_contig")[rows]],
        "position": read_array(truth, "variant_position")[rows],
        "ref": alleles[:, 0].astype(object),
        "alt": alleles[:, 1].astype(object),
        "required": required[rows],
    }
    return pd.DataFrame(columns), notes


def _sample_list(population: Population, mask: ArrayMask, seed: int) -> tuple[Frame, list[str]]:
    """Choose `panel_size` samples. Where so many still lack the dense chip, they are chosen among those."""
    assert mask.panel_size is not None
    truth, covering = population.truth, design_covering(population.truth, mask)
    dense = dense_chip(truth, mask.panel_chip)
    chip, is_known = np.zeros(truth.n_markers, bool), np.ones(len(truth.samples), bool)
    if covering and not covering.pedigree:
        chip, _ = _chip(population, mask)
        is_known = dense.samples | (truth.chips.typed[chip].mean(axis=0) >= ENOUGH_OF_CHIP)[truth.chips.of_sample]
    split = _split(truth, mask, is_known)
    pool = named_rng(seed, "panel to order").permutation(split.whole_panel())

    given, whom = pool[:0], f"all {counted(len(pool), 'suitable sample')}"
    if np.count_nonzero(~dense.samples[pool]) >= mask.panel_size:
        given, pool = pool[dense.samples[pool]], pool[~dense.samples[pool]]
        whom = f"the {counted(len(pool), 'sample')} without the dense chip, to join the {len(given):,} with it"
    is_first = split.comes_first(pool)
    first, others = pool[is_first][: mask.panel_size], pool[~is_first]
    size = mask.panel_size - len(first)
    if covering:
        choice = Choice(others, np.flatnonzero(unpack(split.eligible)), np.r_[given, first], size)
        others = covering_samples(population, covering, chip, choice)
    chosen = np.r_[first, others[:size]]
    columns = {
        "sample": [truth.samples[column] for column in chosen],
        "rank": 1 + np.arange(len(chosen)),
        "on_dense_chip": dense.samples[chosen],
    }
    return pd.DataFrame(columns), [f"chosen from {whom}; each replicate scored a panel chosen without its targets"]
