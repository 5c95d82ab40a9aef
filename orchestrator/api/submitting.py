"""Running a campaign from a batch job, and stopping one."""

from pathlib import Path

from ...storage.errors import InputError
from ..campaign.model import Campaign
from ..running.console import show_messages_by_default
from ..submitting.cancel import cancel_campaign
from ..submitting.submit import submit_campaign
from .arguments import AnyCampaign, path_of
from .sources import File


def submit(campaign: File, *, cluster: File, retry_failed: bool = False) -> str:
    """Run a campaign file from a batch job, as the profile `cluster` describes, and return the job's ID.

    The job outlives this process, so it needs a file. A Campaign's `text` is that of its file.
    """
    if isinstance(campaign, Campaign | dict):
        raise InputError("a batch job needs a campaign file; write the Campaign's `text` to one, or use `run`")
    show_messages_by_default()
    return submit_campaign(Path(campaign), Path(cluster), retry_failed=retry_failed)


def cancel(campaign: AnyCampaign) -> bool:
    """Stop a campaign's driver and jobs, and tell whether any was running. Finished tasks are kept."""
    return cancel_campaign(path_of(campaign))
