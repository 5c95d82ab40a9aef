"""Using a campaign's winner on real genotypes, and imputing them with no campaign."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from ...storage.formats.source import Source
from ..applying import without_campaign
from ..applying.request import Request
from ..clusters.choice import connector
from ..running.console import showing_progress
from .sources import AnyGenotypes, File, Reading, as_source

if TYPE_CHECKING:
    from ..clusters.cluster import Client
    from .arguments import AnyCampaign, Label


def apply(
    campaign: "AnyCampaign",
    targets: AnyGenotypes,
    out: File,
    *,
    scenario: "Label | None" = None,
    setting: "Label | None" = None,
    out_format: str | None = None,
    with_panel: bool = False,
    fill_all: bool = False,
    min_probability: float = 0.0,
    keep_calls: bool = False,
    force: bool = False,
    workers: int | None = None,
    cluster: File | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Use a campaign's best setting on the targets, write the outcome to `out`, and return the table of samples.

    An imputation campaign imputes them, and the table has each sample's `expected_error`. A phasing campaign phases
    them. A prediction campaign writes the table itself, with each sample's `predicted` value.

    The scenario is the one most like the targets, and the setting its best, unless they are named. The other arguments
    are those of `impute`; those about imputed calls are refused for the other studies.
    """
    from ..applying import with_campaign  # both bring xarray, which `impute` can do without
    from .arguments import campaign_of

    with showing_progress(progress), as_source(targets, reading, "targets") as source:
        request = Request(source, Path(out), out_format, force, with_panel, fill_all, min_probability, keep_calls)
        checked = campaign_of(campaign)
        connect = connector(checked.folder, workers, cluster, scheduler, client)
        return with_campaign.apply(checked, request, connect, scenario=scenario, setting=setting)


def impute(
    targets: AnyGenotypes,
    out: File,
    *,
    panel: "AnyGenotypes | None" = None,
    panel_map: File | None = None,
    setting: str | Mapping[str, Any] | Callable[..., object] | None = None,
    out_format: str | None = None,
    with_panel: bool = False,
    fill_all: bool = False,
    min_probability: float = 0.0,
    keep_calls: bool = False,
    force: bool = False,
    workers: int | None = None,
    cluster: File | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Impute the targets from each other and from a `panel`, write them to `out`, and return the table of samples.

    That table has each sample's `expected_error`. Targets and panel are one or several files, an array, a DataFrame or
    a Dataset. The `setting` is by default `hmm`. It may be text such as "beagle ne=1000", a dictionary such as
    `{"algorithm": "knn", "k": 5}`, or your own function.

    The ending of `out` chooses the format, unless `out_format` does, and `force` replaces an existing file.
    `with_panel` writes the panel's samples too. `fill_all` also fills what imputes no better than by allele frequency.
    A call stays missing if its chance of being right is under `min_probability`. `keep_calls` revises no call that
    rests on few reads. The work is done where `run` would do it.

    Bad input raises InputError, and a setting that fails raises TaskError. In both cases nothing is written.
    """
    given_panel = nullcontext() if panel is None else _panel(panel, panel_map, reading)
    with showing_progress(progress), as_source(targets, reading, "targets") as source, given_panel as files:
        request = Request(source, Path(out), out_format, force, with_panel, fill_all, min_probability, keep_calls)
        if files is None or isinstance(panel, str | os.PathLike | Sequence):  # files are read as the targets' are
            reference = without_campaign.panel_source(
                files and files.paths, Path(panel_map) if panel_map else None, source
            )
        else:
            reference = files.model_copy(update={"genetic_map": files.genetic_map or source.genetic_map})
        connect = connector(without_campaign.work_folder(request.out), workers, cluster, scheduler, client)
        return without_campaign.impute(request, connect, panel=reference, setting=setting)


def _panel(panel: AnyGenotypes, panel_map: File | None, reading: Reading) -> AbstractContextManager[Source]:
    """Give the panel's source. An array or a DataFrame is read as the targets are, unless it says otherwise."""
    if isinstance(panel, str | os.PathLike | Sequence):
        return as_source(panel, {})
    genotypes = panel.get("genotypes") if isinstance(panel, dict) else panel
    like_targets = ["samples_in", "coding", "missing"] if isinstance(genotypes, np.ndarray | pd.DataFrame) else []
    if isinstance(genotypes, pd.DataFrame):
        like_targets.append("map")
    shared = {key: value for key, value in reading.items() if key in like_targets}
    return as_source(panel, shared | {"map": panel_map} if panel_map else shared, "panel")
