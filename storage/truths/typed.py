"""Which of a population's markers some samples are typed at: its own samples, or those of another file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..call_patterns import Called, row_blocks
from ..chips import Chips, find_chips
from ..errors import InputError, suggest
from ..formats.reading import read_source
from ..formats.source import Source, failed_filter
from ..genotypes import MISSING, Genotypes
from ..messages import quoted, some
from ..metadata.genetic_maps import bare_name
from ..tables.headers import marker_key, name_key
from .truth import Truth, read_counts

Site = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Typing:
    """The chips and the known calls of some samples, along the rows of a truth store."""

    chips: Chips  # a marker that another file lacks is on none
    called: Called

    def index(self, name: str) -> int:
        """Find a chip by the name that a user gave, or by its number of markers."""
        names = [name_key(own) for own in self.chips.names]
        for wanted in (name_key(name), f"{name} markers"):
            if wanted in names:
                return names.index(wanted)
        raise InputError(f"there is no chip {quoted(name)}; {suggest(name, names)}")

    def gaps(self, rows: NDArray[np.intp], samples: NDArray[np.intp]) -> Iterator[NDArray[np.bool_]]:
        """Yield in blocks which (rows, samples) calls are missing although the sample's chip has the marker."""
        for block in row_blocks(rows, len(self.chips.of_sample)):
            yield ~self.called(block)[:, samples] & self.chips.typed[block][:, self.chips.of_sample[samples]]


def own_typing(truth: Truth) -> Typing:
    """Describe a truth's own samples."""
    return Typing(truth.chips, lambda rows: read_counts(truth, rows) != MISSING)


def read_typing(path: Path, truth: Truth) -> Typing:
    """Describe the samples of a genotype file. Its markers are matched by name, or else by site."""
    reading = read_source(Source(path=path))
    by_name: dict[str, int] = {}
    by_site: dict[Site, int] = {}
    bits, declared, start = [], None, 0
    for block in reading.blocks:
        bits.append(np.packbits(block.call_genotype[..., 0] >= 0, axis=1))
        passed = np.flatnonzero(~failed_filter(block) & bits[-1].any(axis=1))  # a file may list more than was typed
        for row, (name, site) in zip(
            (start + passed).tolist(), _keys(block.markers().isel(variants=passed)), strict=True
        ):
            if name:
                by_name.setdefault(name, row)
            if site:
                by_site.setdefault(site, row)
        if block.chip_id is not None and block.chip_index is not None:
            declared = block.chip_id[block.chip_index]
        start += block.n_variants

    ours = truth.read(samples=slice(0), fields=())
    match = _match(list(_keys(ours)), by_name, by_site)
    shared = np.flatnonzero(match >= 0)
    if not len(shared):
        names = some(ours.variant_id[:3].tolist())
        raise InputError(f"{path}: shares no marker with the population by name or by site; those are like {names}")
    known = np.concatenate(bits)

    def called(rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        flags = np.unpackbits(known[match[rows]], axis=1, count=len(reading.samples)).view(bool)
        return flags & (match[rows] >= 0)[:, None]

    chips = find_chips(lambda rows: called(shared[rows]), len(shared), declared)
    typed = np.zeros((truth.n_markers, len(chips.names)), bool)
    typed[shared] = chips.typed
    return Typing(Chips(chips.names, chips.of_sample, typed), called)


def _match(keys: list[tuple[str, Site | None]], by_name: dict[str, int], by_site: dict[Site, int]) -> NDArray[np.intp]:
    """Find each marker's row in the file, or -1. A row that a name has taken is not given to another at its site."""
    match = [by_name.get(name, -1) for name, _ in keys]
    taken = set(match)
    for number, (_, site) in enumerate(keys):
        if match[number] < 0 and site in by_site and by_site[site] not in taken:
            match[number] = by_site[site]
            taken.add(by_site[site])
    return np.array(match)


def _keys(markers: Genotypes) -> Iterator[tuple[str, Site | None]]:
    """Yield each marker's name and site, in the forms in which two files are compared."""
    bare = {name: bare_name(name) for name in set(markers.variant_chromosome.tolist())}
    columns = markers.variant_id, markers.variant_chromosome, markers.variant_position, markers.placed
    for name, chromosome, position, placed in zip(*(column.tolist() for column in columns), strict=True):
        yield marker_key(name), (bare[chromosome], position) if placed else None
