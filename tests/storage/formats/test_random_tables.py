"""A table that nobody has seen is read exactly or refused, and options always get it read.

IMPUTESWEEP_TEST_TABLES sets how many tables are tried; `pytest -s` prints the counts.
"""

import os
import re
from collections import Counter

import numpy as np
import pytest

from genotype_files import save
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.genotypes import allele_counts
from random_tables import random_table

TABLES = int(os.environ.get("IMPUTESWEEP_TEST_TABLES", "400"))


def is_exact(table, source):
    reading = read_source(source)
    (block,) = reading.blocks
    if (list(reading.samples), list(block.variant_id)) != (table.samples, table.markers):
        return False
    if np.any(np.isin(np.diff(block.variant_position), range(1, 1000))):  # cM or ranks, read as base pairs
        return False
    for row, (alleles, genotype) in enumerate(zip(block.alleles, block.call_genotype, strict=True)):
        counts, written = allele_counts(genotype.astype(np.int8)), table.counts[row]
        # A marker's first allele is the one that it shows, if it shows only one.
        counted = table.bases[row][1] if table.bases else "B"
        if alleles[:1] == (counted,):
            counts = np.where(counts < 0, counts, 2 - counts)
        if len(alleles) > 2 or (counts != written).any():
            return False
    return True


@pytest.mark.needs("time")
def test_random_tables_are_read_exactly_or_refused(tmp_path):
    outcomes, misread = Counter(), []
    for table in map(random_table, range(TABLES)):
        if table.options:
            assert is_exact(table, save(tmp_path, table.files, **table.options)), f"with options, {table.about}"
        try:
            outcome = "read" if is_exact(table, save(tmp_path, table.files)) else "misread"
        except InputError as error:
            outcome = "refused"
            assert re.search("--|more than one sample is named", str(error)), (
                f"no option is named for {table.about}: {error}"
            )
        outcomes["usual" if table.usual else "unusual", outcome] += 1
        if outcome == "misread":
            misread.append(table.about)
    print(sorted(outcomes.items()))
    assert not misread
    assert outcomes["usual", "read"] > 4 * outcomes["usual", "refused"]
    assert outcomes["unusual", "refused"] > TABLES / 10
