"""The command lines that run a scenario's best setting on the user's real data."""

import json
import shlex
from pathlib import Path

import xarray as xr

from ....experiments.contract.situation import MapFacts, Situation
from ....experiments.report.standings import Command, Standings
from ....experiments.studies import STUDIES
from ....storage.results.reading import finished


def campaign_file(path: Path) -> Path:
    """Results can also be named by their folder or their store."""
    if path.is_file():
        return path
    folder = path.absolute().parent if path.suffix == ".zarr" else path
    return (folder if folder.suffix else folder.resolve()).with_suffix(".toml")


def commands(results: xr.Dataset, campaign: Path, standings: Standings) -> list[Command]:
    """Write the external program's own command line for a scenario's best setting, and that of `apply`."""
    campaign, found = campaign_file(campaign), []
    study = STUDIES[results.attrs["study"]]
    values = dict(standings.table["parameters"][standings.best])
    algorithm = study.algorithms.get(values.pop("algorithm"))
    if algorithm and algorithm.command:
        own = results.sel(scenario=standings.scenario, setting=standings.best)
        chosen = {str(name): float(finished(own, str(name)).mean()) for name in own if str(name).startswith("chosen_")}
        its_map = json.loads(results.attrs["maps"]).get(own["scenario_key"].item())
        provides = frozenset(study.masks[standings.values["mask"]].provides)
        line = algorithm.command(values | chosen, Situation(provides, map=its_map and MapFacts(**its_map)))
        found.append(Command(line.about, shlex.join(line.words)))
    if study.name == "imputation":
        scenario = ["--scenario", standings.scenario] if results.sizes["scenario"] > 1 else []
        words = ["imputesweep", "apply", str(campaign), *scenario, "--setting", standings.best]
        words += ["--targets", "FILE", "--out", "OUT.vcf.gz"]
        about = "Or have imputesweep run it:" if found else "To run it on your own genotypes:"
        found.append(Command(about, shlex.join(words)))
    return found
