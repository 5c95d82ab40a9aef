"""What a file or a table says of its samples, beside their calls: names, sex, parents and chips."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..dimensions import missing_value
from ..genotypes import FEMALE, MALE, MISSING, Genotypes, text
from ..tables.headers import name_key, word
from ..tables.missing import NO_FACT
from .source import Reading

Columns = Mapping[str, Sequence[str]]

SEX_HEADINGS = ("sex", "gender")
FATHER_HEADINGS = ("father", "fatherid", "sire", "sireid", "pat", "pid", "paternalid")
MOTHER_HEADINGS = ("mother", "motherid", "dam", "damid", "mat", "mid", "maternalid")
ABBREVIATIONS = ("pat", "pid", "mat", "mid")  # without the other parent, one may be a plot's number or a maturity
SEXES = {"m": MALE, "male": MALE, "1": MALE, "f": FEMALE, "female": FEMALE, "2": FEMALE}


def sex_codes(cells: Sequence[str]) -> NDArray[np.int8]:
    """Read each sample's sex.

    >>> sex_codes(["M", "female", "0"]).tolist()
    [1, 2, -1]
    """
    return np.array([SEXES.get(cell.casefold(), MISSING) for cell in cells], np.int8)


def parent_names(samples: Sequence[str], fathers: Sequence[str], mothers: Sequence[str]) -> NDArray:
    """Make `parent_id`. A parent that is a sample gets that sample's spelling, and an unknown one "".

    >>> parent_names(["a", "b"], ["0", "a"], ["NA", "untyped"]).tolist()
    [['', ''], ['a', 'untyped']]
    """
    spelled = {"0": ""} | {name_key(sample): sample for sample in samples}

    def parent(cell: str) -> str:
        return "" if cell.upper() in NO_FACT else spelled.get(name_key(cell), cell)

    return text([(parent(father), parent(mother)) for father, mother in zip(fathers, mothers, strict=True)])


def with_sample_table(reading: Reading, table: Columns) -> Reading:
    """Add the user's table of samples to a reading, and give each block its samples' names, sex and parents.

    Where the table knows a sample's sex or parent, that replaces what the genotype file says.
    """
    sample_id = text(reading.samples)
    in_file = _pedigree(reading.samples, reading.sample_info)
    in_table = _pedigree(reading.samples, table)

    def described(block: Genotypes) -> Genotypes:
        arrays = {name: values for name, values in in_file.items() if getattr(block, name) is None}
        for name, values in in_table.items():
            fallback = arrays.get(name, getattr(block, name))
            known = values != missing_value(values.dtype)
            arrays[name] = values if fallback is None else np.where(known, values, fallback)
        return replace(block, sample_id=sample_id, **arrays)

    return replace(reading, blocks=map(described, reading.blocks), sample_info={**reading.sample_info, **table})


def _pedigree(samples: Sequence[str], columns: Columns) -> dict[str, NDArray]:
    """Read `sex` and `parent_id` from the columns that have one of the usual headings."""
    by_word = {word(heading): values for heading, values in columns.items()}
    sex, father, mother = (
        next((heading for heading in usual if heading in by_word), "")
        for usual in (SEX_HEADINGS, FATHER_HEADINGS, MOTHER_HEADINGS)
    )
    arrays = {"sex": sex_codes(by_word[sex])} if sex else {}
    if (father and mother) or (father or mother) not in ("", *ABBREVIATIONS):
        fathers, mothers = (by_word[heading] if heading else [""] * len(samples) for heading in (father, mother))
        arrays["parent_id"] = parent_names(samples, fathers, mothers)
    return arrays


def with_chips(reading: Reading, chip_of_sample: Sequence[str], typed: Mapping[str, NDArray[np.bool_]]) -> Reading:
    """Give each block its samples' chips. `typed` tells for each chip which of the file's markers it has."""
    numbers = {chip: number for number, chip in enumerate(typed)}
    chip_index = np.array([numbers[chip] for chip in chip_of_sample], np.int32)
    chip_id, chip_typed = text(list(typed)), np.stack(list(typed.values()), axis=1)

    def blocks() -> Iterator[Genotypes]:
        start = 0
        for block in reading.blocks:
            own = chip_typed[start : start + block.n_variants]
            yield replace(block, chip_id=chip_id, chip_index=chip_index, chip_typed=own)
            start += block.n_variants

    return replace(reading, blocks=blocks())
