"""The `status` command."""

from .shared.options import CampaignFile, Json


def status(campaign: CampaignFile, json: Json = False) -> None:
    """Show a campaign's progress, its driver and jobs, and its failures by cause."""
    from dataclasses import asdict

    from ..running.status import status_of
    from .shared.for_programs import print_json

    found = status_of(campaign)
    if json:
        print_json(asdict(found))
    else:
        print(found)
