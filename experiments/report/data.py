"""The report's description of the genotypes that a campaign ran on."""

from collections.abc import Iterator
from dataclasses import dataclass

import xarray as xr

from ...storage.errors import DamageError
from ...storage.genotypes import UNPLACED
from ...storage.messages import counted, show, some
from ...storage.truths.account import Account, read_account
from ...storage.truths.truth import Truth, read_records
from ..statistics.attributes import Attributes, attributes_of
from .formatting import share, three_digits
from .stores import find_truth

MOST_POPULATIONS = 12


@dataclass(frozen=True)
class Data:
    """One population in words."""

    population: str
    text: str
    account: Account


def populations_described(results: xr.Dataset) -> Iterator[Data]:
    """Describe the first populations of the results."""
    about = attributes_of(results)
    for name in list(dict.fromkeys(results["population"].values.tolist()))[:MOST_POPULATIONS]:
        try:
            yield _described(results, about, name)
        except DamageError:
            yield Data(name, "Its truth store is damaged; `imputesweep run` makes it again.", Account())


def _described(results: xr.Dataset, about: Attributes, name: str) -> Data:
    if recipe := dict(about.recipes.get(name, {})):
        kind = recipe.pop("simulate")
        values = ", ".join(f"{key} = {show(value)}" for key, value in recipe.items() if value is not None)
        return Data(name, f"Each replicate simulated a sample of its own ({kind}: {values}).", Account())
    truth = find_truth(results, name)
    if truth is None:
        return Data(name, "Its genotypes are not with these results, so they cannot be described.", Account())
    return Data(name, " ".join([*_facts(truth), *_chromosomes_used(about, name)]), read_account(truth.path))


def _facts(truth: Truth) -> Iterator[str]:
    placed = len(truth.chromosomes.keys() - {UNPLACED})
    where = f"on {counted(placed, 'chromosome')}" if placed else "with no positions"
    yield f"The data have {counted(len(truth.samples), 'sample')} and {counted(truth.n_markers, 'marker')} {where}."
    if placed and (rows := truth.chromosomes.get(UNPLACED)):
        yield f"Of these markers, {rows.stop - rows.start:,} have no position."
    phase = ", all with known phase" if truth.phased and truth.heterozygosity else ""
    missing, heterozygous = _percent(truth.missing), _percent(truth.heterozygosity)
    yield f"Of the calls, {missing} are missing; {heterozygous} of the known ones are heterozygous{phase}."
    if len(truth.chips.names) > 1:
        yield f"They come from {len(truth.chips.names)} chips: {truth.chips.describe()}."
    if records := read_records(truth):
        with_parents = sum(sample in records for sample in truth.samples)
        yield f"A pedigree names one or both parents of {counted(with_parents, 'sample')}."
    if reads := truth.sequencing:
        depth, shallow = three_digits(reads.depth), share(reads.shallow)
        yield f"The mean depth is {depth} reads a call, and {shallow} of the known calls rest on few reads."


def _percent(fraction: float) -> str:
    return f"{three_digits(100 * fraction)}%" if fraction else "none"


def _chromosomes_used(about: Attributes, population: str) -> Iterator[str]:
    """Say so if the campaign keeps to some chromosomes. Its truth store has them all."""
    if (use := about.uses.get(population)) and use.chromosomes:
        yield f"The campaign used only {counted(len(use.chromosomes), 'chromosome')}: {some(use.chromosomes)}."
