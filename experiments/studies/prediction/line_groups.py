"""Reading each line's family or year, from the table of phenotypes or else from that of the samples."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ....storage.errors import InputError
from ....storage.messages import quoted, some
from ....storage.metadata.levels import number_levels, number_lines
from ....storage.metadata.measurements import readings
from ....storage.metadata.phenotypes import PhenotypeFile, open_trait
from ....storage.tables.headers import word
from ....storage.tables.missing import NO_FACT, NO_MEASUREMENT
from ....storage.truths.sample_columns import read_columns, read_labels
from ....storage.truths.truth import Truth


def read_groups(
    file: PhenotypeFile, trait: str, truth: Truth, lines: NDArray[np.intp], column: str, *, ordered: bool
) -> tuple[list[str], NDArray[np.intp]]:
    """Return the names of the groups, and the number of each of `lines`' own, or -1.

    Groups that are numbers come in their order, and a line with several has the lowest: the year of its first plot.
    `ordered` says that they must be numbers.
    """
    of_individual = defaultdict(set)
    for sample, label in _labels(file, trait, truth, column):
        of_individual[int(truth.individual[sample])].add(label)
    own = [of_individual[line] for line in lines.tolist()]
    names = sorted(set().union(*own))
    if texts := [name for name in names if not readings(name)]:
        if ordered:
            raise InputError(f"forward needs numbers, such as years, and {quoted(column)} has {some(texts)}")
        for line, labels in zip(lines.tolist(), own, strict=True):
            if len(labels) > 1:
                name = quoted(truth.samples[line])
                raise InputError(f"fold_by = {quoted(column)}: the line {name} is in {some(sorted(labels))} at once")
    else:
        names.sort(key=lambda name: min(readings(name).values()))
    number = {name: place for place, name in enumerate(names)}
    return names, np.array([min(map(number.__getitem__, labels), default=-1) for labels in own], np.intp)


def _labels(file: PhenotypeFile, trait: str, truth: Truth, column: str) -> Sequence[tuple[int, str]]:
    """Pair genotyped samples with what the column says of them, once for each record of the trait."""
    table, rows, trait_at, lines_at, _ = open_trait(file, trait, truth.samples)
    if word(column) not in map(word, table.header.cells) and word(column) in map(word, read_columns(truth)):
        return [(sample, label) for sample, label in enumerate(read_labels(truth, column)) if label]

    groups_at = table.named(column)
    rows = [row for row in rows if row.cells[trait_at].upper() not in NO_MEASUREMENT]
    rows = [row for row in rows if row.cells[groups_at].upper() not in NO_FACT]
    if not rows:
        return []
    samples = number_lines([row.cells[lines_at] for row in rows], truth.samples).number.tolist()
    groups = number_levels(table, rows, [groups_at])
    pairs = zip(samples, groups.number.tolist(), strict=True)
    return [(sample, groups.names[group]) for sample, group in pairs if sample < len(truth.samples)]
