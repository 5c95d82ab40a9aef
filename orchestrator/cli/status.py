"""The `status` command."""

from .shared.options import CampaignFile


def status(campaign: CampaignFile) -> None:
    """Show a campaign's progress, its driver and jobs, and its failures by cause."""
    from ..running.status import status_lines

    print("\n".join(status_lines(campaign)))
