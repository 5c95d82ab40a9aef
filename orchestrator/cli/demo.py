"""A whole campaign on a simulated population, with nothing to bring."""

from pathlib import Path
from typing import Annotated

import typer

from ...storage.errors import InputError
from .report import report
from .run import run
from .shared.options import Workers

CAMPAIGN = """\
# How well can a chip with a tenth of the markers be imputed in a maize landrace, and with what?
seed = 1
replicates = 20

[populations.landrace]
simulate = "dh_landrace"    # for your own genotypes: path = "genotypes.vcf.gz"

[[scenarios]]
mask = "array"
every = 10
targets = 40

[[settings]]
algorithm = "hmm"
ne = ["auto", 10, 1e3, 1e5]

[[settings]]
algorithm = "knn"
k = [1, 10]

[[settings]]
algorithm = "mean"

[[settings]]
algorithm = "major"

[[settings]]
algorithm = "stochastic"
"""


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path("imputesweep-demo"),
    workers: Workers = None,
) -> None:
    """Simulate a population, sweep the built-in algorithms over it, print the answer and write the report."""
    campaign = folder / "demo.toml"
    try:
        if campaign.exists() and campaign.read_text() != CAMPAIGN:
            raise InputError(f"{campaign}: exists and has been edited; `imputesweep run` runs it as it is")
        folder.mkdir(parents=True, exist_ok=True)
        campaign.write_text(CAMPAIGN)
    except OSError as error:
        raise InputError(f"{folder}: cannot hold the demo: {error.strerror}") from None
    try:
        run(campaign, workers)
    except typer.Exit as ended:
        if ended.exit_code in (0, 1):  # not after an interruption
            report(campaign)
        raise
