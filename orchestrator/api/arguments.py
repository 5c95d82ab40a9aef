"""The forms in which users name a campaign, its results, and a scenario or a setting of those."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from ...storage.errors import InputError
from ...storage.results.layout import label_among
from ...storage.results.reading import source_of
from ..campaign import model
from ..running.console import show_messages_by_default
from ..running.status import open_with_notes
from .sources import File

AnyCampaign = File | Mapping[str, Any]  # a campaign file, a `Campaign`, or the values for one
AnyResults = AnyCampaign | xr.Dataset  # also a campaign's folder, its store, or results that are open
Label = str | int  # of a scenario or a setting; or its position, from 0


def campaign_of(campaign: AnyCampaign) -> model.Campaign:
    """Read and check a campaign as it is now."""
    from ..campaign.reading import read_campaign  # brings the studies, which reading results can do without
    from ..campaign.values import Campaign

    show_messages_by_default()
    if isinstance(campaign, xr.Dataset):
        raise InputError("this needs the campaign itself, as a file or a Campaign, and was given its results")
    if isinstance(campaign, Campaign):
        return campaign.as_it_is_now()
    if isinstance(campaign, model.Campaign):
        return campaign
    return Campaign(campaign) if isinstance(campaign, Mapping) else read_campaign(Path(campaign))


def path_of(campaign: AnyResults) -> Path:
    """Name a campaign's file, or else its folder or its store."""
    if isinstance(campaign, xr.Dataset):
        return source_of(campaign)
    return Path(campaign_of(campaign) if isinstance(campaign, Mapping) else campaign)


def results_of(campaign: AnyResults) -> xr.Dataset:
    """Open a campaign's results, and note what is out of date. Results that are open are only read into memory."""
    show_messages_by_default()
    return campaign.compute() if isinstance(campaign, xr.Dataset) else open_with_notes(path_of(campaign))


def label_in(results: xr.Dataset, dimension: str, given: Label | None) -> str | None:
    """Find a scenario or a setting of the results, if one is named."""
    return None if given is None else label_among(results[dimension].values.ravel().tolist(), dimension, given)
