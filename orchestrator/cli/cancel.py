"""The `cancel` command."""

from .shared.options import CampaignFile


def cancel(campaign: CampaignFile) -> None:
    """Stop a campaign's driver and jobs. Finished tasks are kept."""
    from ..api.submitting import cancel as cancel_campaign

    print("Cancelled." if cancel_campaign(campaign) else "Nothing of this campaign is running.")
