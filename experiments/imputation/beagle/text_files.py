"""The files of Beagle 3.3, which is older than VCF: a row for each marker, and two columns for each sample."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ....storage.genotypes import unphased_genotype
from ...contract.observed import Estimate, Observed
from ..vcf_exchange import MarkersLost, estimate_of


def write_inputs(folder: Path, observed: Observed) -> dict[str, str]:
    """Write the targets, the markers and any panel into `folder`. Return the files' names, by Beagle's argument.

    Markers are named by their rows.
    """
    rows = np.arange(len(observed.calls))
    (folder / "markers").write_text("".join(f"{row} {row + 1} A C\n" for row in rows.tolist()))
    _write(folder / "targets", rows[observed.typed], unphased_genotype(observed.calls[observed.typed]))
    if observed.panel is None:
        return {"unphased": "targets", "markers": "markers", "out": "imputed"}
    _write(folder / "panel", rows, observed.panel)
    return {"unphased": "targets", "phased": "panel", "markers": "markers", "out": "imputed"}


def _write(path: Path, rows: NDArray, genotype: NDArray[np.int8]) -> None:
    """Write the (markers, samples, 2) `genotype` of the markers in `rows`."""
    cells = np.full((*genotype.shape[1:], 2), ord(" "), np.uint8)
    symbols = np.frombuffer(b"AC?", np.uint8)  # MISSING indexes from the end
    headings = "".join(f" {path.name}{i} {path.name}{i}" for i in range(genotype.shape[1]))
    with path.open("wb") as file:
        file.write(f"I id{headings}\n".encode())
        for row, alleles in zip(rows.tolist(), genotype, strict=True):
            cells[..., 1] = symbols[alleles]
            file.write(b"M %d%b\n" % (row, cells.tobytes()))


def read_output(folder: Path, observed: Observed) -> Estimate:
    """Read what Beagle wrote in `folder`.

    Its r2 is the allelic one. With under five iterations it writes neither that nor dosages.
    """
    shape = observed.calls.shape
    n_markers = len(observed.calls)
    table = pd.read_csv(folder / "imputed.targets.phased.gz", sep=" ", header=None, skiprows=1)
    if table[1].tolist() != list(range(n_markers)):
        raise MarkersLost(f"Beagle left {n_markers - len(table):,} of {n_markers:,} markers out of its output")
    letters = table.iloc[:, 2:].to_numpy("U1").reshape(*shape, 2)
    alleles = (letters == "C").astype(np.int8) - (letters == "?")  # A is 0, C is 1, and ? is MISSING
    dosage = np.full(shape, np.nan, np.float32)
    r2 = np.full(n_markers, np.nan, np.float32)
    if (dose := folder / "imputed.targets.dose.gz").exists():
        dosage = pd.read_csv(dose, sep=" ").iloc[:, 3:].to_numpy(np.float32)
        r2 = np.loadtxt(folder / "imputed.targets.r2", np.float32, usecols=1)
    return estimate_of(observed, alleles, dosage, r2, phased=True)
