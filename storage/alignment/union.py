"""The markers of several files, each taken once, and where each file has them."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..dimensions import join
from ..formats.source import CountedAllele, failed_filter
from ..genotypes import MISSING, Genotypes, allele_table, text
from ..messages import counted
from .checks import check_matches, differences, verified
from .chromosomes import is_lettered
from .linkage import Calls
from .markers import Alignment, align, both_named, placeholders
from .same_samples import check_same_animals, evidence_of_opposite
from .stored import Placed, Stored
from .verifying import verify


@dataclass
class Union:
    """Takes one file after another. A marker keeps the alleles of the first file that has it, which is its owner."""

    markers: Genotypes  # with the owner's `variant_AC` and `variant_AN`
    keep_filtered: bool
    stated: CountedAllele | None
    files: list[Placed] = field(default_factory=list)
    owner: NDArray[np.intp] = field(default_factory=lambda: np.arange(0))  # into `files`
    lettered: dict[str, str] = field(default_factory=dict)  # a later file's X for the first one's 23
    notes: list[str] = field(default_factory=list)

    def add(self, file: Stored) -> None:
        """Match a file's markers with those so far. The others become markers of their own."""
        given = file.markers
        row, recode = np.full(given.n_variants, -1), np.zeros(given.n_variants, bool)
        if self.files:
            usable = np.flatnonzero(~self._set_aside(self.markers))
            alignment = self._aligned(file, usable)
            used, recode = alignment.used, alignment.recode
            row[used] = usable[alignment.match[used]]
            self._complete(row[used], given.isel(variants=used), alignment)
            chromosome = np.where(given.placed, alignment.chromosome, given.variant_chromosome)
            given = replace(given, variant_chromosome=chromosome)
            self._match_set_aside(given, row)

        new = np.flatnonzero(row < 0)
        row[new] = self.markers.n_variants + np.arange(len(new))
        self.markers = join(
            [self.markers, replace(given.isel(variants=new), chip_id=None, chip_typed=None)], "variants"
        )
        self.owner = np.append(self.owner, np.full(len(new), len(self.files)))
        placed = Placed(file, row, recode)
        for earlier in self.files:
            check_same_animals(placed, earlier)
        self.files.append(placed)

    def finished(self) -> Genotypes:
        """Return the markers as a reader would, with a chromosome's letter rather than PLINK's number for it."""
        names = [self.lettered.get(name) or name for name in self.markers.variant_chromosome.tolist()]
        return replace(self.markers, variant_chromosome=text(names), variant_AC=None, variant_AN=None)

    def _set_aside(self, markers: Genotypes) -> NDArray[np.bool_]:
        return markers.multiallelic | (failed_filter(markers) & (not self.keep_filtered))

    def _aligned(self, file: Stored, usable: NDArray[np.intp]) -> Alignment:
        """Align a file with these rows of the markers so far, and note how that went."""
        other = str(self.files[0].stored.path) if len(self.files) == 1 else "the earlier files"
        ours = self.markers.isel(variants=usable)
        alignment = align(file.markers, ours, keep_filtered=self.keep_filtered)
        check_matches(file.markers, ours, alignment, other)
        row = np.where(alignment.match >= 0, np.append(usable, -1)[alignment.match], -1)
        direct = evidence_of_opposite(Placed(file, row, alignment.recode), self.files)
        owners = self._owners(ours, usable, row[row >= 0])
        verification = verify(alignment, file.calls, owners, stated=self.stated, direct=direct, other=other)

        alignment = verification.alignment
        self.notes.append(f"{file.path} shares {counted(len(alignment.used), 'marker')} with {other}.")
        self.notes += [*differences(file.markers, alignment, merging=True), *verified(verification, other)]
        for theirs, name in alignment.renamed.items():
            if name.isdecimal() and is_lettered(theirs):
                self.lettered.setdefault(name, theirs)
        return alignment

    def _owners(self, markers: Genotypes, usable: NDArray[np.intp], matched: NDArray[np.intp]) -> Calls:
        """Put the samples of the files that own these markers side by side."""
        owners = [self.files[number] for number in np.unique(self.owner[matched]).tolist()]
        n_samples = sum(len(owner.stored.calls.surveyed) for owner in owners)

        def counts(rows: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
            each = [owner.counts(usable[rows], owner.stored.calls.surveyed) for owner in owners]
            return np.hstack([np.full((len(rows), 0), MISSING, np.int8), *each])[:, samples]

        return Calls(markers, n_samples, counts)

    def _complete(self, rows: NDArray[np.intp], given: Genotypes, alignment: Alignment) -> None:
        """Take from a file's matched markers what the owners did not say: a name, a position, an allele's name."""
        used = alignment.used
        own = self.markers.isel(variants=rows)
        alleles = [alignment.alleles[row] for row in used.tolist()]
        if any(map(all, given.alleles)):
            for place, (ours, theirs) in enumerate(zip(placeholders(own), placeholders(given), strict=True)):
                if ours and not theirs:  # bases go before A/B
                    alleles[place] = both_named(given.alleles[place][:: -1 if alignment.recode[used[place]] else 1])
        # The arrays are the union's own, as `join` made them.
        self.markers.variant_allele[rows, :2] = allele_table(alleles)
        self.markers.variant_id[rows] = np.where(own.variant_id == "", given.variant_id, own.variant_id)
        gains = given.placed & ~own.placed
        renamed = [alignment.renamed.get(name, name) for name in given.variant_chromosome[gains].tolist()]
        self.markers.variant_chromosome[rows[gains]] = renamed
        self.markers.variant_position[rows[gains]] = given.variant_position[gains]
        self.markers.variant_cm[rows[gains]] = given.variant_cm[gains]

    def _match_set_aside(self, given: Genotypes, row: NDArray[np.intp]) -> None:
        """Match the multiallelic and the failed sites with those that are the same in every way."""

        def keyed(markers: Genotypes) -> dict[tuple, int]:
            rows = np.flatnonzero(self._set_aside(markers))
            own = markers.isel(variants=rows)
            place = np.where(own.placed, own.variant_chromosome, own.variant_id).tolist()
            keys = zip(place, own.variant_position.tolist(), own.alleles, failed_filter(own).tolist(), strict=True)
            return dict(zip(keys, rows.tolist(), strict=True))

        ours = keyed(self.markers)
        for key, theirs in keyed(given).items():
            row[theirs] = ours.get(key, -1)
