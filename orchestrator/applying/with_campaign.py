"""`apply`: using a campaign's winner on real genotypes. Bad input is found before a worker starts."""

from dataclasses import replace

import pandas as pd

from ...storage.disk.fence import DRIVER
from ...storage.disk.files import scratch_folder
from ...storage.errors import InputError
from ...storage.formats.source import Source
from ...storage.results.folder import APPLYING, LOGS
from ...storage.results.reading import open_results
from ..campaign.model import Campaign, FromFile
from ..clusters.choice import Connect
from ..running.holding import hold
from . import imputing, phasing, predicting
from .request import Request
from .site import Site
from .standing import read_standing, sources_of

# For each study: what checks a request, and what carries it out.
_DELIVERIES = {
    "imputation": (Request.check_files, imputing.deliver),
    "phasing": (phasing.check, phasing.deliver),
    "prediction": (predicting.check, predicting.deliver),
}


def apply(
    campaign: Campaign,
    request: Request,
    connect: Connect,
    *,
    scenario: str | int | None = None,
    setting: str | int | None = None,
) -> pd.DataFrame:
    """Impute, phase or predict the targets. Without labels, the scenario is the nearest and the setting its best.

    Returns the table of samples. Raises TaskError if the setting fails.
    """
    study = campaign.study
    if study.name not in _DELIVERIES:
        raise InputError(f"{campaign.name}: `apply` serves {', '.join(_DELIVERIES)}, and not the study {study.name}")
    check, deliver = _DELIVERIES[study.name]
    targets = _as_the_campaign_reads(request.targets, campaign)
    request = replace(request, targets=targets, gives_pedigree=request.targets.pedigree is not None)
    if request.out.resolve().is_relative_to(campaign.folder.resolve() / DRIVER):
        raise InputError(f"--out {request.out}: that folder is deleted when `apply` ends")
    check(request, sources_of(campaign))
    open_results(campaign.file or campaign.folder)  # so that no folder is made for a campaign that has not run

    with hold(campaign.folder) as holder, scratch_folder(holder.own / APPLYING) as folder:
        standing = read_standing(campaign, request.targets, folder, scenario, setting)
        return deliver(standing, request, Site(connect, holder, folder, campaign.folder / LOGS / "apply.log"))


def _as_the_campaign_reads(source: Source, campaign: Campaign) -> Source:
    """Give a population's own files the reading options that the campaign has for them."""

    def paths(one: Source) -> list[object]:
        return [part.path.resolve() for part in one.parts]

    for given in campaign.populations.values():
        if isinstance(given, FromFile) and paths(given.source) == paths(source):
            maps_are_given = any(part.map for part in source.parts)
            asked = source.model_dump(exclude_defaults=True, exclude=None if maps_are_given else {"further"})
            return given.source.model_copy(update=asked)
    return source
