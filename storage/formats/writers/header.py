"""What a writer is told beside the genotypes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...genotypes import FEMALE, MALE
from ...tables.missing import NO_FACT


@dataclass(frozen=True)
class InfoField:
    """The meaning of one field of `variant_info`."""

    type: Literal["Flag", "Integer", "Float", "String"]
    description: str
    digits: str = ""  # a format specification, for formats that write numbers as text


Info = Mapping[str, InfoField]


@dataclass(frozen=True, eq=False)
class Header:
    """All that holds for a whole output."""

    samples: Sequence[str]
    chromosomes: Sequence[str]  # in the order of the output
    filters: Collection[str] = ()  # every text that `variant_filters` holds
    info: Info = field(default_factory=dict)
    about: Mapping[str, str] = field(default_factory=dict)  # how the genotypes were imputed
    has_dosages: bool = False
    # For each sample, as `Genotypes` and `Targets` have them. None where nothing is known.
    sex: NDArray[np.int8] | None = None
    parent_id: NDArray | None = None
    families: Sequence[str] | None = None
    header_lines: Sequence[str] = ()  # those of `Targets`. Several files' can be put end to end
    has_probabilities: bool = False  # of the genotypes, beside the dosages
    has_phase_sets: bool = False

    def sample_columns(self) -> dict[str, list[str]]:
        """Give those of the columns sex, family, father and mother in which anything is known, with "" for the rest."""
        columns = {}
        if self.sex is not None:
            columns["sex"] = [{MALE: "male", FEMALE: "female"}.get(sex, "") for sex in self.sex.tolist()]
        if self.families is not None:
            columns["family"] = ["" if name == "0" or name.upper() in NO_FACT else name for name in self.families]
        if self.parent_id is not None:
            columns["father"], columns["mother"] = self.parent_id.T.tolist()
        return {heading: cells for heading, cells in columns.items() if any(cells)}
