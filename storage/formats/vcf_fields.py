"""QUAL, INFO and the FORMAT fields beside GT, which pass from the targets to the output as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..dimensions import unknown
from ..genotypes import text
from . import depths
from .vcf_header import RESERVED, Kind, definitions

# A field's text by its key. A flag's is None.
Fields = dict[str, str | None]

PHASE_FIELDS = frozenset(["PS", "HP", "PQ"])  # they describe GT as it was given, so that is kept with them


@dataclass(frozen=True)
class GivenRecord:
    """What one record holds beside its site and its calls. "" stands for "."."""

    quality: float
    info: str
    keys: str  # of FORMAT
    cells: Sequence[str]  # each sample's values for those keys; none if there are no keys


NOTHING_GIVEN = GivenRecord(np.nan, "", "", ())


def parse_info(info: str) -> Fields:
    """Take an INFO column apart.

    >>> parse_info("DP=3;DB")
    {'DP': '3', 'DB': None}
    """
    entries = (entry.partition("=") for entry in info.split(";") if entry not in ("", "."))
    return {key: value if equals else None for key, equals, value in entries}


def info_text(fields: Mapping[str, str | None]) -> str:
    """Put an INFO column together."""
    return ";".join(key if value is None else f"{key}={value}" for key, value in fields.items())


def parse_cell(keys: str, cell: str) -> Fields:
    """Take a call's values apart. Those at the end may be left out."""
    return dict(zip(keys.split(":"), cell.split(":"), strict=False)) if keys and cell else {}


def given_arrays(records: Iterable[GivenRecord], n_variants: int, n_samples: int) -> dict[str, NDArray | None]:
    """Make the arrays of `Genotypes` that hold these records. One that would be empty is None."""
    quality, infos = np.empty(n_variants, np.float32), []
    keys = values = None
    for row, record in enumerate(records):
        quality[row] = record.quality
        infos.append(record.info)
        if record.keys:
            if keys is None or values is None:
                keys = unknown((n_variants, n_samples), np.dtype(object))
                values = np.zeros(keys.shape, StringDType())
            keys[row].fill(record.keys)  # all point to the one text
            values[row] = record.cells
    return {
        "variant_quality": None if np.isnan(quality).all() else quality,
        "variant_given_info": text(infos) if any(infos) else None,
        "call_given_keys": keys,
        "call_given_values": values,
    }


def common_keys(keys: NDArray, values: NDArray) -> tuple[str, list[str]]:
    """Give one marker's `call_given_values` the same keys. They differ where samples come from several files."""
    own_keys, cells = keys.tolist(), values.tolist()
    layouts = [layout for layout in dict.fromkeys(own_keys) if layout]
    if len(layouts) < 2:
        return (layouts[0], cells) if layouts else ("", [])
    common = list(dict.fromkeys(key for layout in layouts for key in layout.split(":")))
    parsed = map(parse_cell, own_keys, cells)
    return ":".join(common), [":".join(fields.get(key) or "." for key in common) for fields in parsed]


@dataclass
class FieldReader:
    """Takes the fields out of a file's records, and adds to `header_lines` those that the file fails to declare."""

    header_lines: list[str]
    declared: dict[Kind, set[str]] = field(init=False)

    def __post_init__(self) -> None:
        self.declared = {kind: {found.id for found in definitions(self.header_lines, kind)} for kind in RESERVED}

    def read(self, line: str, *, without: str = "") -> GivenRecord:
        """Read one line of a VCF, `without` one key of INFO."""
        quality, _, info, layout, samples = line.split("\t", 9)[5:]
        if quality == info == "." and layout == "GT":
            return NOTHING_GIVEN
        fields = parse_info(info)
        fields.pop(without, None)
        for key in sorted(fields.keys() - self.declared["INFO"]):
            self._declare("INFO", key, is_flag=fields[key] is None)
        keys, cells = _without_gt(layout.split(":"), samples)
        for key in keys:
            if key not in self.declared["FORMAT"]:
                self._declare("FORMAT", key, is_flag=False)
        return GivenRecord(_quality(quality), info_text(fields), ":".join(keys), cells)

    def _declare(self, kind: Kind, key: str, *, is_flag: bool) -> None:
        """Declare a field as text, which holds any value, or as numbers if the reader has found it to be so."""
        is_numeric = kind == "FORMAT" and key in depths.FIELDS
        number = "0" if is_flag else RESERVED[kind].get(key, ".")
        type_name = "Flag" if is_flag else "Float" if is_numeric else "String"
        described = 'Description="As in the targets\' file"'
        self.header_lines.append(f"##{kind}=<ID={key},Number={number},Type={type_name},{described}>")
        self.declared[kind].add(key)


def _quality(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _without_gt(keys: list[str], samples: str) -> tuple[list[str], list[str]]:
    """Take GT out of a record's keys and out of each sample's cell."""
    if keys == ["GT"]:
        return [], []
    cells = samples.rstrip().split("\t")
    if "GT" not in keys or not PHASE_FIELDS.isdisjoint(keys):
        return keys, cells
    place = keys.index("GT")
    others = keys[:place] + keys[place + 1 :]
    if place == 0:
        return others, [cell.partition(":")[2] for cell in cells]
    split = (cell.split(":") for cell in cells)
    return others, [":".join(values[:place] + values[place + 1 :]) for values in split]
