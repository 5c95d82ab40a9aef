"""The command lines that run a scenario's best setting on the user's real data."""

import shlex
from pathlib import Path

import xarray as xr

from ...experiments.contract.algorithm import CommandLine
from ...experiments.contract.situation import Situation
from ...experiments.contract.study import Study
from ...experiments.report.sentences import ShellLine
from ...experiments.report.standings import Standings
from ...experiments.studies import STUDIES
from ...storage.results.reading import finished


def campaign_file(path: Path) -> Path:
    """Name the campaign file of results, which users can also name by their folder or their store."""
    if path.is_file():
        return path
    folder = path.absolute().parent if path.suffix == ".zarr" else path
    return (folder if folder.suffix else folder.resolve()).with_suffix(".toml")


def commands(results: xr.Dataset, campaign: Path | None, standings: Standings) -> list[ShellLine]:
    """Write the external program's own command line for a scenario's best setting, and that of `apply`."""
    study = STUDIES.get(standings.attributes.study)
    if study is None:  # another package's, which is not installed here
        return []
    found = []
    if own := _of_the_program(study, results, standings):
        found.append(ShellLine(own.about, shlex.join(own.words)))
    # `apply` takes no campaign that is made of values.
    if study.can_apply and campaign and campaign_file(campaign).is_file():
        n_scenarios, *_ = standings.attributes.shape or results["status"].shape  # of the campaign, not of a selection
        scenario = ["--scenario", standings.scenario] if n_scenarios > 1 else []
        words = ["imputesweep", "apply", str(campaign_file(campaign)), *scenario, "--setting", standings.best]
        words += ["--targets", "FILE", "--out", f"OUT{study.out_ending}"]
        about = "Or have imputesweep run it:" if found else "To run it on your own genotypes:"
        found.append(ShellLine(about, shlex.join(words)))
    return found


def _of_the_program(study: Study, results: xr.Dataset, standings: Standings) -> CommandLine | None:
    """Ask the best setting's algorithm for its command line, with the means of the values that it chose."""
    values = dict(standings.table.at[standings.best, "parameters"])
    algorithm = study.algorithms.get(values.pop("algorithm"))
    if algorithm is None or algorithm.command is None:
        return None
    own = results.sel(scenario=standings.scenario, setting=standings.best)
    chosen = {name: float(finished(own, name).mean()) for name in map(str, own) if name.startswith("chosen_")}
    provides = frozenset(study.masks[standings.values["mask"]].provides)
    its_map = standings.attributes.maps.get(own["scenario_key"].item())
    return algorithm.command(values | chosen, Situation(provides, map=its_map))
