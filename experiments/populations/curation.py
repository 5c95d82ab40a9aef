"""Making genotypes fit to be a truth, as Pook et al. (2020) did: filters, inbred lines and pseudo-S0 individuals."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt, StrictStr

from ...storage.dimensions import arrays_of, declarations, missing_value
from ...storage.errors import InputError, suggest
from ...storage.formats.depths import MOST_READS
from ...storage.genotypes import MISSING, Genotypes, text
from ...storage.inbreeding import TOO_MANY_TO_BLANK
from ...storage.messages import counted, some
from ...storage.pedigrees.records import pedigree_arrays
from ...storage.tables.headers import name_key
from ...storage.truths.repeats import Rule
from ...storage.truths.sample_columns import read_columns, read_labels
from ...storage.truths.truth import Truth, read_records
from ...storage.truths.writer import write_truth
from ..contract.parameters import NonNegative, Parameters
from .trios import resolve_mothers

REVISION = 2  # raise it when the same options would give another truth

Share = Annotated[NonNegative, Field(le=1)]


class Curation(Parameters):
    """Keys of a population's table. They apply in this order, and the defaults change nothing."""

    trios: StrictBool | StrictInt | StrictStr = False  # keep the mothers' X, or this chromosome, phased by a child
    only: dict[str, StrictInt | StrictStr | list[StrictInt | StrictStr]] = Field(default={})  # column -> values kept
    min_sample_call_rate: Share = 0
    max_sample_heterozygosity: Share = 1
    repeats: Rule = "auto"  # whether samples with nearly the same calls are one individual
    same_individual: StrictStr | None = None  # a column: samples that share a value are copies, and one is kept
    min_call_rate: Share = 0
    max_heterozygosity: Share = 1
    inbred: StrictBool = False  # heterozygous calls become missing
    pseudo_s0: StrictBool | StrictStr = False  # pair the lines: at random, or within the groups of a column
    min_maf: Annotated[NonNegative, Field(le=0.5)] = 0


def curate(
    raw: Truth, curation: Curation, rng: np.random.Generator, path: Path, origin: str
) -> tuple[Truth, list[str]]:
    """Write the curated truth at `path`. Also returns what was done, for the user."""
    if curation.trios:
        with TemporaryDirectory(prefix="imputesweep-") as scratch:
            mothers, notes = resolve_mothers(raw, curation.trios, Path(scratch) / path.name)
            mothers = replace(mothers, repeat_rule=raw.repeat_rule)
            truth, later = curate(mothers, curation.model_copy(update={"trios": False}), rng, path, origin)
        return truth, notes + later
    kept, notes = _samples(raw, curation)
    pairs = _pairs(raw, kept, curation.pseudo_s0, rng) if curation.pseudo_s0 else None
    members = kept[:, None] if pairs is None else kept[pairs]
    info = {  # a pair has the values on which its lines agree
        heading: [values[row[0]] if values[row[0]] == values[row[-1]] else "" for row in members.tolist()]
        for heading, values in read_columns(raw).items()
    }
    lost = Counter[str]()
    truth = write_truth(path, _curated_blocks(raw, curation, kept, pairs, lost), origin=origin, sample_info=info)
    if blanked := lost.pop("inbred", 0):
        notes.append(f"Set {counted(blanked, 'heterozygous call')} to missing.")
    notes += [f"{option} removed {counted(n, 'marker')}." for option, n in lost.items() if n]
    if emptied := [name for name in raw.chromosomes if name not in truth.chromosomes]:
        notes.append(f"No marker is left on {counted(len(emptied), 'chromosome')}: {some(emptied)}.")
    if pairs is not None:
        notes.append(f"Paired {pairs.size:,} of {counted(len(kept), 'line')} into pseudo-S0 individuals.")
    size = f"{counted(len(truth.samples), 'sample')} x {counted(truth.n_markers, 'marker')}"
    return truth, [*notes, f"The truth has {size}."]


def _samples(raw: Truth, curation: Curation) -> tuple[NDArray[np.intp], list[str]]:
    """Find the samples that pass the filters, and say which do not."""
    known, heterozygous = np.zeros((2, len(raw.samples)))
    for block in raw.blocks(fields=()):
        known += np.count_nonzero(block.counts != MISSING, axis=0)
        heterozygous += np.count_nonzero(block.counts == 1, axis=0)
    keep, notes = np.ones(len(known), bool), []

    def narrow(option: str, passes: NDArray[np.bool_]) -> None:
        if gone := [raw.samples[i] for i in np.flatnonzero(keep & ~passes)]:
            notes.append(f"{option} removed {counted(len(gone), 'sample')}: {some(gone)}.")
        keep[~passes] = False
        if gone and keep.sum() < 2:
            raise InputError(f"{option} = {getattr(curation, option)!r} leaves {counted(int(keep.sum()), 'sample')}")

    for heading, given in curation.only.items():
        values = read_labels(raw, heading)
        wanted = [name_key(str(value)) for value in (given if isinstance(given, list) else [given])]
        if absent := [value for value in wanted if value not in values]:
            raise InputError(
                f"only: no sample has {heading} = {absent[0]!r}; {suggest(absent[0], sorted(set(values)))}"
            )
        narrow("only", np.isin(values, wanted))
    narrow("min_sample_call_rate", known / raw.n_markers >= curation.min_sample_call_rate)
    narrow("max_sample_heterozygosity", heterozygous / np.maximum(known, 1) <= curation.max_sample_heterozygosity)
    if curation.same_individual is not None:
        individual = _individuals(raw, read_labels(raw, curation.same_individual))
        best_first = np.argsort(-np.where(keep, known, -1), kind="stable")
        narrow("same_individual", np.isin(np.arange(len(keep)), _first_of_each(individual, best_first)))
    share = heterozygous[keep].sum() / max(known[keep].sum(), 1)
    if (curation.inbred or curation.pseudo_s0) and share > TOO_MANY_TO_BLANK:
        raise InputError(
            f"{'pseudo_s0' if curation.pseudo_s0 else 'inbred'} is for inbred lines, and "
            f"{share:.0%} of this population's calls are heterozygous"
        )
    return np.flatnonzero(keep), notes


def _first_of_each(individual: NDArray, order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Find each individual's first sample in this order."""
    _, firsts = np.unique(individual[order], return_index=True)
    return order[firsts]


def _individuals(raw: Truth, values: list[str]) -> NDArray:
    """Give each sample a number, shared by those that a value or their calls link, however indirectly."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    first: dict[str, int] = {}
    by_value = [first.setdefault(value, i) if value else i for i, value in enumerate(values)]
    n = len(values)
    ends = np.tile(np.arange(n), 2), np.concatenate([by_value, raw.individual])
    _, numbers = csgraph.connected_components(coo_array((np.ones(2 * n), ends), shape=(n, n)), directed=False)
    return numbers


def _pairs(raw: Truth, kept: NDArray[np.intp], within: bool | str, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw (pairs, 2) places in `kept`. No line is used twice, under any name: it would give its haplotype away."""
    values = read_labels(raw, within) if isinstance(within, str) else ["all"] * len(raw.samples)
    individual = raw.individual[kept]
    distinct = _first_of_each(individual, np.argsort(individual != kept, kind="stable"))
    groups = defaultdict(list)
    for place in rng.permutation(distinct).tolist():
        groups[values[kept[place]]].append(place)
    groups.pop("", None)
    pairs = sorted(pair for lines in groups.values() for pair in zip(lines[::2], lines[1::2], strict=False))
    if len(pairs) < 2:
        raise InputError(f"pseudo_s0 finds {counted(len(pairs), 'pair')} of distinct lines, and needs 2 or more")
    return np.array(pairs)


def _crossed(lines: Genotypes, pairs: NDArray[np.intp]) -> Genotypes:
    """Make a pseudo-S0 individual of each of the (pairs, 2) lines, which have no heterozygous calls.

    It has a haplotype of each line, the two lines for parents, and the reads of both. Of all else that is known of
    samples or calls, it has the values on which the lines agree.
    """
    first, second = lines.isel(samples=pairs[:, 0]), lines.isel(samples=pairs[:, 1])
    genotype = np.stack([first.call_genotype[..., 0], second.call_genotype[..., 0]], axis=-1)
    known = (genotype != MISSING).all(axis=2)
    genotype[~known] = MISSING
    parents = lines.sample_id[pairs]
    arrays: dict[str, NDArray] = {
        "sample_id": text([" x ".join(pair) for pair in parents.tolist()]),
        "parent_id": parents,
        "call_genotype": genotype,
        "call_genotype_phased": known,
    }
    if first.call_AD is not None and second.call_AD is not None:
        reads = np.minimum(first.call_AD.astype(np.int32) + second.call_AD, MOST_READS).astype(np.int16)
        arrays["call_AD"] = np.where((first.call_AD | second.call_AD) < 0, np.int16(MISSING), reads)
    for name, values in arrays_of(first).items():
        if name not in arrays and "samples" in declarations(type(first))[name].dimensions:
            values[values != getattr(second, name)] = missing_value(values.dtype)
    return replace(first, **arrays)


def _curated_blocks(
    raw: Truth, curation: Curation, kept: NDArray[np.intp], pairs: NDArray[np.intp] | None, lost: Counter[str]
) -> Iterator[Genotypes]:
    """Yield the markers that pass the filters, for the `kept` samples or their `pairs`.

    What each option removes is added to `lost`.
    """
    left, blank = 0, curation.inbred or pairs is not None
    # Samples that are left out may still connect the others.
    records = read_records(raw) if pairs is None else {}
    pedigree = pedigree_arrays(records, (raw.samples[sample] for sample in kept.tolist())) if records else {}
    for block in raw.blocks(samples=kept):
        block = replace(block, **({"ancestor_id": None, "ancestor_parent_id": None} | pedigree))
        is_heterozygous = block.counts == 1
        known, heterozygous = np.count_nonzero(block.counts != MISSING, axis=1), is_heterozygous.sum(axis=1)
        if blank:
            block = replace(block, call_genotype=np.where(is_heterozygous[..., None], MISSING, block.call_genotype))
        if pairs is not None:
            block = _crossed(block, pairs)
        keep = np.ones(block.n_variants, bool)
        for option, passes in {
            "min_call_rate": known / len(kept) >= curation.min_call_rate,
            "max_heterozygosity": heterozygous / np.maximum(known, 1) <= curation.max_heterozygosity,
            "min_maf": np.minimum(block.frequency, 1 - block.frequency) >= curation.min_maf - 1e-12,
        }.items():
            lost[option] += int(np.count_nonzero(keep & ~passes))
            keep &= passes
        lost["inbred"] += int(heterozygous[keep].sum()) if blank else 0
        left += keep.sum()
        yield block.isel(variants=keep)
    if not left:
        removed = ", ".join(f"{option} removed {n:,}" for option, n in lost.items() if n)
        raise InputError(f"the filters leave no marker: {removed}")
