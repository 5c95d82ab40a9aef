"""The genotypes of a real trial's lines, read from a file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.errors import InputError, at
from ...storage.formats.reading import read_source
from ...storage.formats.source import Reading, Source
from ...storage.messages import counted, log_all, some
from ...storage.metadata.levels import number_lines
from ...storage.tables.headers import natural_order
from ...storage.truths.importing import biallelic_blocks
from ..contract.errors import TaskError
from .kinship import Filters, check_size, kinship, marker_scales, usable
from .random_lines import Related


def read_genotypes(source: Source, reading: Reading, lines: NDArray[np.intp]) -> tuple[pd.DataFrame, NDArray[np.int8]]:
    """Read the markers and these samples' (markers, lines) allele counts, in the order of the genome."""
    rows, calls = [], []
    for block in biallelic_blocks(source, reading):
        places = block.variant_id, block.variant_chromosome, block.variant_position.tolist()
        rows += zip(*places, *block.variant_allele.T, strict=True)
        with at(source.path):
            check_size(len(lines), len(rows))
        calls.append(block.isel(samples=lines).counts)
    markers = pd.DataFrame(rows, columns=["marker", "chromosome", "position", "other_allele", "effect_allele"])
    rank = {name: i for i, name in enumerate(sorted(set(markers["chromosome"]), key=natural_order))}
    order = np.lexsort(np.array([markers["position"], [rank[name] for name in markers["chromosome"]]]))
    return markers.iloc[order], np.concatenate(calls)[order]


def read_kinship(source: Source, names: Sequence[str]) -> Related:
    """Find which of the named lines are genotyped, and their kinship from the markers that a scan would use."""
    reading = read_source(source)
    samples = number_lines(names, reading.samples).number
    lines = np.flatnonzero(samples < len(reading.samples))
    if len(lines) < 2:
        raise InputError(
            f"{source.path}: a kinship needs two of the trial's lines; it has {some(reading.samples)}, "
            f"and the trial {some(names)}"
        )
    table, calls = read_genotypes(source, reading, samples[lines])
    try:
        markers = usable(calls, pd.factorize(table["chromosome"])[0], Filters())
    except TaskError as error:
        raise InputError(f"{source.path}: {error}") from None
    summary = (
        f"The kinship of {counted(len(lines), 'line')} is from {counted(len(markers), 'marker')} of {source.path}."
    )
    notes = [summary, *reading.notes]
    if others := [names[line] for line in np.flatnonzero(samples >= len(reading.samples)).tolist()]:
        notes.append(f"lines without genotypes, which count as unrelated: {len(others):,} ({some(others)})")
    log_all(notes, reading.warnings)
    return lines, kinship(markers, calls, marker_scales(markers, calls, "habier"))
