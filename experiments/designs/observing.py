"""The one way from genotypes to what an algorithm is given. Every mask takes it, and so does `apply`."""

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING, Genotypes
from ...storage.reads import as_evidence
from ...storage.sexes.karyotypes import impossible
from ..contract.observed import Observed


def observe(
    targets: Genotypes,
    *,
    hidden: NDArray[np.bool_] | None = None,
    typed: NDArray[np.bool_] | None = None,
    chips: tuple[NDArray[np.int32], NDArray[np.bool_]] | None = None,
    panel: Genotypes | None = None,
    panel_phase: bool = False,
    with_reads: bool = False,
) -> Observed:
    """Show an algorithm what is named here, and nothing else that the genotypes hold.

    - The markers' positions and cM, and which are in a window's core.
    - The targets' allele counts, less the (markers, targets) calls that are `hidden` and the markers that are not
      `typed`. Their phase is never shown.
    - With `chips` in place of `typed`, each target's chip and the (markers, chips) that each has. This needs a panel.
    - The alleles of the `panel`, which is diploid and has the same markers.
    - With `panel_phase`, which of the panel's calls have a known phase.
    - On a sex chromosome, the ploidy of both. The targets' calls which that rules out are not shown.
    - Any pedigree, less the parents that the calls rule out.
    - `with_reads`, the targets' reads, less those of the calls that are not shown.
    """
    calls = targets.counts
    if hidden is not None:
        calls = np.where(hidden, np.int8(MISSING), calls)
    if targets.call_ploidy is not None:
        calls = np.where(impossible(calls, targets.call_ploidy), np.int8(MISSING), calls)
    chip_index, chip_typed = chips or (None, None)
    if chip_typed is not None:
        typed = np.asarray(chip_typed.any(axis=1))
        calls = np.where(chip_typed[:, chip_index], calls, np.int8(MISSING))
    elif typed is None:
        typed = np.ones(targets.n_variants, bool)
    else:
        calls = np.where(typed[:, None], calls, np.int8(MISSING))

    reads = None
    if with_reads and targets.call_AD is not None:
        # A call of one copy may look heterozygous through one wrong read, so its reads stay.
        is_hidden = ~typed[:, None] | (False if hidden is None else hidden)
        is_hidden = is_hidden | (False if targets.call_ploidy is None else targets.call_ploidy == 0)
        reads = as_evidence(np.where(is_hidden[..., None], np.int16(0), targets.call_AD), calls)

    alleles = anchors = None
    if panel is not None:
        alleles = np.ascontiguousarray(panel.call_genotype, np.int8)
        anchors = (panel.counts == 1) & panel.call_genotype_phased if panel_phase else None
    return Observed(
        targets.variant_position,
        targets.variant_cm,
        calls,
        typed,
        alleles,
        anchors,
        chip_index=chip_index,
        chip_typed=chip_typed,
        ploidy=targets.call_ploidy,
        panel_ploidy=None if panel is None else panel.call_ploidy,
        pedigree=targets.pedigree,
        pedigree_row=targets.pedigree_row,
        panel_pedigree_row=None if panel is None else panel.pedigree_row,
        reads=reads,
        in_core=targets.variant_in_core,
    )
