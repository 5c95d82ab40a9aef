"""The samples of the output, and what is known of them beside their calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING, text
from ...storage.truths.sample_columns import read_columns
from .herd import Herd


@dataclass(frozen=True)
class OutputSamples:
    """The targets, and then the panel if that is written. A column of which nothing is known is None."""

    names: Sequence[str]
    sex: NDArray[np.int8] | None  # as it was given, or else as it was inferred
    parent_id: NDArray | None
    families: Sequence[str] | None


def output_samples(herd: Herd) -> OutputSamples:
    """Gather what the targets' file says, and for the panel what the population does."""
    targets, truth = herd.targets, herd.truth
    donors = herd.donors if herd.with_panel else herd.donors[:0]
    panel = truth.read(slice(0), fields=["parent_id"])

    sexes = [np.where(found.given == MISSING, found.sex, found.given) for found in (herd.karyotypes, truth.karyotypes)]
    sex = np.append(sexes[0], sexes[1][donors]).astype(np.int8)

    own_parents = text([("", "")] * herd.n_targets) if targets.parent_id is None else targets.parent_id
    panel_parents = text([("", "")] * panel.n_samples) if panel.parent_id is None else panel.parent_id
    parent_id = np.concatenate([own_parents, panel_parents[donors]])

    panel_families = read_columns(truth).get("family", [""] * panel.n_samples) if len(donors) else []
    families = [*(targets.families or [""] * herd.n_targets), *(panel_families[donor] for donor in donors.tolist())]
    return OutputSamples(
        herd.written,
        sex if (sex != MISSING).any() else None,
        parent_id if (parent_id != "").any() else None,
        families if any(families) else None,
    )
