"""The folder in which a campaign keeps all that it writes, and the names of what is in it."""

from pathlib import Path

RESULTS = "results.zarr"
TRUTHS = "truths"  # a truth store for each population
INPUTS = "inputs"  # genotypes that were given in Python
ARCHIVE = "archive"  # earlier results stores
LOGS = "logs"  # of failed tasks
JOB_LOGS = "logs/jobs"
REPORT = "report.html"
SITE = "site.json"  # the batch scheduler that may hold its jobs

STOP = "stop"  # `cancel` puts it there

# These are in a driver's own folder.
PARCELS = "parcels"  # what many tasks share, for the workers to read
APPLYING = "applying"  # the work in progress of `apply`


def output_folder(campaign: Path) -> Path:
    """Name the folder of a campaign file: `maize.out` for `maize.toml`. The folder and its store name it too."""
    if campaign.name == RESULTS:
        return campaign.parent
    if (campaign / RESULTS).is_dir() or (campaign / TRUTHS).is_dir():
        return campaign
    return campaign.parent / f"{campaign.stem}.out"


def truth_path(folder: Path, population: str) -> Path:
    """Name a population's truth store in a campaign's folder."""
    return folder / TRUTHS / f"{population}.zarr"
