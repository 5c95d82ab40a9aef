"""The VCFs that external imputers read and write.

Such programs drop or discard markers in silence when names, alleles or order surprise them. So they get none of the
user's: one chromosome, numbered samples, the alleles A and C, and positions that are all different.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
from numpy.typing import NDArray

from ...storage.formats.source import new_block
from ...storage.formats.writers import vcf as vcf_writer
from ...storage.genotypes import ABSENT, MISSING, allele_counts, text
from ...storage.inbreeding import genotype_tallies
from ...storage.reads import Reads, log_likelihoods, sure_calls
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed

MOST_WRITTEN = 9999  # reads of an allele
_AS_READS = np.array([[20, 0], [10, 10], [0, 20], [0, 0]], np.int16)  # by a call's allele count
_READS_LINES = (
    '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">',
    '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled likelihood of each genotype">',
)
_R2_FIELDS = ("DR2", "R2", "INFO")  # of Beagle, minimac and IMPUTE


class MarkersLost(TaskError):
    """A program's output lacks markers."""


def distinct_positions(position: NDArray[np.int64]) -> NDArray[np.int64]:
    """Move markers that share a position apart by the fewest base pairs.

    >>> distinct_positions(np.array([5, 5, 6, 9])).tolist()
    [5, 6, 7, 9]
    """
    index = np.arange(len(position))
    position = np.maximum(position, 1) // (1 + position[-1] // 2_000_000_000)  # Beagle holds them in 32 bits
    return np.maximum.accumulate(np.maximum(position, 1) - index) + index


def names(prefix: str, n: int) -> list[str]:
    """Make numbered names for samples."""
    return [f"{prefix}{i}" for i in range(n)]


def write_vcf(
    path: Path,
    position: NDArray,
    genotype: NDArray[np.int8],
    samples: list[str],
    *,
    phased: bool,
    reads: Reads | None = None,
) -> None:
    """Write (markers, samples, 2) calls for a program, at positions that are all different. `reads` give AD and PL."""
    n = len(position)
    markers = [f"m{at}" for at in position.tolist()]
    is_phased = np.broadcast_to(phased, genotype.shape[:2])
    block = new_block(markers, ["1"] * n, position, [("A", "C")] * n, genotype, is_phased)
    block = replace(block, sample_id=text(samples), variant_filters=text(["PASS"] * n))
    if reads is not None:
        keys = np.broadcast_to(np.array("AD:PL", object), genotype.shape[:2])
        block = replace(
            block, call_given_keys=keys, call_given_values=_likelihood_cells(allele_counts(genotype), reads)
        )
    vcf_writer.write_plain(path, block, () if reads is None else _READS_LINES)


def _likelihood_cells(calls: NDArray[np.int8], reads: Reads) -> NDArray[np.object_]:
    """Spell each call's AD and PL. One that is a fact gets the reads that would make it so."""
    counted = np.where(reads < 0, _AS_READS[calls], reads.clip(max=MOST_WRITTEN))
    kinds, kind = np.unique(
        counted[..., 0].astype(np.int32) * (MOST_WRITTEN + 1) + counted[..., 1], return_inverse=True
    )
    pairs = np.column_stack(np.divmod(kinds, MOST_WRITTEN + 1))
    phred = np.rint(-10 / np.log(10) * log_likelihoods(pairs)).astype(int).clip(max=255)
    cells = [f"{a},{b}:{x},{y},{z}" for a, b, x, y, z in np.hstack([pairs, phred]).tolist()]
    return np.array(cells, object)[kind]


def write_map(path: Path, position: NDArray, cm: NDArray) -> None:
    """Write a genetic map in PLINK's format."""
    rising = cm + 1e-9 * np.arange(len(cm))  # Beagle refuses a map that is flat throughout
    # Beagle 5.0 extrapolates to find its window's end, and is lost if the map ends flat.
    rising, position = np.append(rising, rising[-1] + 5), np.append(position, position[-1] + 5_000_000)
    path.write_text("".join(f"1\t.\t{c:.9f}\t{at}\n" for c, at in zip(rising.tolist(), position.tolist(), strict=True)))


def read_vcf(path: Path, observed: Observed, program: str, *, markers: NDArray[np.bool_] | None = None) -> Estimate:
    """Read a program's output. It must hold all `markers` (by default every one), and impute no typed one afresh."""
    position = distinct_positions(observed.position)
    n_markers, n_targets = observed.calls.shape
    cells = np.full((n_markers, n_targets, 3), MISSING, np.int8)  # two alleles, and whether they are phased
    dosage = np.full((n_markers, n_targets), np.nan, np.float32)
    r2 = np.full(n_markers, np.nan, np.float32)
    seen = np.zeros(n_markers, bool)
    row_at = {at: row for row, at in enumerate(position.tolist())}
    vcf, columns = _open(path, n_targets, program)
    try:
        for record in vcf:
            if (row := row_at.get(record.POS)) is None:
                raise TaskError(f"{program} wrote a marker at position {record.POS}, where it was given none")
            if observed.typed[row] and record.INFO.get("IMP"):
                raise TaskError(f"{program} discarded the observed calls at position {record.POS}")
            if seen[row]:
                raise TaskError(f"{program} wrote the marker at position {record.POS} twice")
            seen[row] = True
            cells[row], dosage[row], r2[row] = _read_record(record, columns, program)
    finally:
        vcf.close()
    first, second = cells[..., 0], cells[..., 1]
    haploid = (first >= 0) & (second == ABSENT)
    if (wrong := (haploid | (first > 1) | (second > 1)).any(axis=1)).any():
        raise _not_diploid(program, position[wrong][0])
    if (absent := ~seen if markers is None else markers & ~seen).any():
        raise MarkersLost(f"{program} left {absent.sum():,} of {n_markers:,} markers out of its output")
    haplotypes = np.ascontiguousarray(cells[..., :2])
    calls = allele_counts(haplotypes)
    _check_coding(
        observed.facts if observed.reads is None else np.maximum(observed.facts, sure_calls(observed.reads)),
        calls,
        dosage,
        program,
    )
    phased = bool((cells[..., 2] > 0)[first != second].all())
    return estimate_of(observed, haplotypes, dosage, r2, phased=phased)


def _check_coding(given: NDArray[np.int8], calls: NDArray[np.int8], dosage: NDArray[np.float32], program: str) -> None:
    """Refuse an output whose labels do not fit its calls. A program may correct some observed calls, but not most."""
    both = (given != MISSING) & (calls != MISSING)
    counts = genotype_tallies(np.where(both, given, np.int8(MISSING))).T
    n, homozygous = counts.sum(axis=0), counts[0] + counts[2]
    by_chance = (n - (counts**2).sum(axis=0) / np.maximum(n, 1)).sum()  # changes, were the samples shuffled
    changed = np.count_nonzero(both & (given != calls))
    inverted = np.count_nonzero(both & (np.abs(given - calls) == 2), axis=1)
    if changed > max(by_chance / 2, 10) or ((homozygous >= 10) & (inverted == homozygous)).any():
        raise TaskError(
            f"{program} changed {changed:,} of {n.sum():,} observed calls, "
            "as if it had reordered samples or markers, or recoded alleles, and kept their labels"
        )
    answered = (calls != MISSING) & ~np.isnan(dosage)
    if np.count_nonzero(answered & (np.abs(dosage - calls) > 1.5)) > 0.05 * np.count_nonzero(answered):
        raise TaskError(f"{program}'s dosages contradict its GT; they must count the ALT allele")


def estimate_of(
    observed: Observed, alleles: NDArray[np.int8], dosage: NDArray[np.float32], r2: NDArray[np.float32], *, phased: bool
) -> Estimate:
    """Make an estimate of a program's (markers, targets, 2) alleles, and undo any change to calls that are facts.

    NaN marks a dosage or r2 that the program did not give.
    """
    known = observed.facts != MISSING
    alleles[np.minimum(alleles[..., 0], alleles[..., 1]) < 0] = MISSING
    calls = np.where(known, observed.calls, allele_counts(alleles))
    dosage = np.where(known | np.isnan(dosage), calls, dosage.clip(0, 2))
    if (unanswered := dosage < 0).any():  # a score of dosages needs a number: the mean of those that have one
        mean = dosage.clip(0).sum(axis=1) / np.maximum((~unanswered).sum(axis=1), 1)
        dosage = np.where(unanswered, mean[:, None], dosage).astype(np.float32)
    stated = None if np.isnan(r2).all() else np.where(np.isnan(r2), observed.typed, r2.clip(0, 1))
    return Estimate(calls, dosage, alleles if phased else None, stated)


def _open(path: Path, n_targets: int, program: str) -> tuple[cyvcf2.VCF, NDArray[np.intp]]:
    """Open a program's output, and find the targets' columns in it."""
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # type: ignore[attr-defined]  # Beagle declares no contigs
    try:
        vcf = cyvcf2.VCF(str(path))
    except Exception:  # cyvcf2 raises the base class itself
        raise TaskError(f"{program}'s output is not a VCF or BCF") from None
    column = {name: i for i, name in enumerate(vcf.samples)}
    targets = names("target", n_targets)
    if lacking := [name for name in targets if name not in column]:
        raise TaskError(f"{program}'s output lacks the sample {lacking[0]}; it must keep the names that it is given")
    return vcf, np.array([column[name] for name in targets])


def _read_record(record: Any, columns: NDArray[np.intp], program: str) -> tuple[NDArray, NDArray | float, float]:
    """Read the targets' (targets, 3) alleles and phase, their dosages, and the program's r2."""
    fields, alleles = record.FORMAT, (record.REF, *record.ALT)
    cells = record.genotype.array() if "GT" in fields else None
    if cells is None or cells.shape[1] != 3 or alleles not in (("A", "C"), ("A",), ("C", "A"), ("C",)):
        raise _not_diploid(program, record.POS)
    cells, dosage = cells.take(columns, axis=0), np.nan
    if field := next((name for name in ("DS", "GP") if name in fields), None):
        values = record.format(field).take(columns, axis=0)
        if values.dtype.kind not in "fi":
            raise TaskError(f"{program}'s output does not declare the FORMAT field {field} as numbers")
        values = values if values.dtype.kind == "f" else np.where(values < 0, np.nan, values)
        if field == "GP" and (values.shape[1] != 3 or (np.abs(values.sum(axis=1) - 1) > 0.1).any()):
            raise TaskError(f"{program}'s GP at position {record.POS} is not three probabilities that sum to 1")
        dosage = values[:, 0] if field == "DS" else values @ np.arange(3)
    if alleles[0] == "C":  # PLINK puts the commoner allele first
        cells[:, :2] ^= cells[:, :2] >= 0
        dosage = 2 - dosage
    stated = (value for name in _R2_FIELDS if (value := record.INFO.get(name)) is not None)
    return cells, dosage, float(next(stated, np.nan))


def _not_diploid(program: str, position: int) -> TaskError:
    return TaskError(f"{program} wrote no diploid GT of the alleles A and C at position {position}")
