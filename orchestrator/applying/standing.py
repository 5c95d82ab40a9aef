"""What `apply` takes from a campaign of any study: its scenarios, their winners, and how well those did.

The results only name the winner. So the population may have grown since, and the campaign's file too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import xarray as xr

from ...experiments.applying import choice
from ...experiments.applying.choice import Candidate
from ...experiments.applying.herd import target_chips
from ...experiments.contract.algorithm import Method
from ...experiments.contract.population import Population
from ...experiments.report.sentences import measured
from ...experiments.report.standings import standings
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.compare import compare
from ...storage.alignment.aligned import Aligned, align_with
from ...storage.chips import Chips
from ...storage.errors import InputError, at, suggest
from ...storage.formats.source import Source
from ...storage.messages import counted, log, note, silenced
from ...storage.results.layout import Status, label_among, with_distinct_labels
from ...storage.results.reading import finished, open_results, parameters_of
from ...storage.truths.importing import fingerprint
from ...storage.truths.targets import Targets, read_targets
from ..campaign.model import Campaign, FromFile
from ..planning.plan import known_settings, make_plan
from ..planning.populations import load_populations, prepared_origin


@dataclass(frozen=True)
class Standing:
    """A campaign as it stands, and what of it may serve the targets."""

    campaign: Campaign
    results: xr.Dataset
    methods: Mapping[str, Method[object, object]]  # by their labels
    candidates: Sequence[Candidate]  # the scenarios of one population, or the one that is named
    populations: Mapping[str, Population]
    is_own: bool  # the targets are that population's own file
    scenario: str | None  # as the user named them
    setting: str | None

    @property
    def name(self) -> str:
        """The name of the population that serves."""
        return self.candidates[0].values["population"]

    @property
    def population(self) -> Population:
        """That population, as it is today."""
        return self.populations[self.name]

    @property
    def source(self) -> Source | None:
        """Its files, unless it is simulated."""
        given = self.campaign.populations[self.name]
        return given.source if isinstance(given, FromFile) else None

    @property
    def pedigree_file(self) -> Path | None:
        """Its pedigree, if a file of its own has that."""
        return self.source.pedigree if self.source else None

    def read_aligned(self, source: Source, scratch: Path) -> tuple[Targets, Aligned, Chips]:
        """Read the targets, match their markers with the population's, and find their chips."""
        targets, markers = read_targets(source, scratch / "calls")
        with at(source.name):
            truth = self.population.truth
            aligned = align_with(truth, targets, markers, own=self.is_own, keep_filtered=source.keep_filtered)
            return targets, aligned, target_chips(aligned, targets)

    def label_for(self, chosen: Candidate) -> str:
        """Name the setting that is applied: the user's, or else the scenario's winner."""
        if self.setting is not None:
            return self.setting
        remedy = "`imputesweep run` goes on with the campaign, and --setting names a setting yourself"
        if not chosen.best:
            raise InputError(f"no setting has won {chosen.label!r} yet; {remedy}")
        if chosen.best not in self.methods:
            raise InputError(f"{chosen.best!r} has won {chosen.label!r}, but is no longer among its settings; {remedy}")
        return chosen.best

    def design_of(self, chosen: Candidate) -> object:
        """Design a scenario in the population as it is today."""
        with silenced():  # `run` has given the notes
            plan = make_plan(self.campaign, self.populations)
        distances = [chosen.distance_to(entry.values) for entry in plan.layout.scenarios]
        if math.isinf(min(distances)):
            raise InputError(
                f"no longer has the scenario {chosen.label!r}; `imputesweep run` brings its results up to date"
            )
        return plan.scenarios[int(np.argmin(distances))].design

    def mean_of(self, score: str, one: Candidate) -> float:
        """Average a score over a scenario's finished tasks. It is NaN if there are none."""
        values = finished(self.results, score).values[one.index]
        return float(np.nanmean(values)) if np.isfinite(values).any() else math.nan

    def describe_choice(self, chosen: Candidate) -> None:
        """Tell the user which setting is applied, and whether that may be out of date."""
        if self.setting is not None:
            log.info(f"Applying {self.setting!r}, as asked, with scenario {chosen.label!r}.")
            return
        log.info(f"Applying {chosen.best!r}, the best in scenario {chosen.label!r}.")
        if pending := int((self.results["status"][chosen.index] == Status.PENDING).sum()):
            log.warning(f"{counted(pending, 'task')} of that scenario still pending, so its best may change.")
        if attributes_of(self.results).campaign != self.campaign.text:
            note(f"{self.campaign.name} has changed since that was found; `imputesweep run` may find a better setting.")

    def describe_score(self, chosen: Candidate, label: str) -> None:
        """Tell the user how well a setting did in a scenario, in the words of `compare`."""
        (found,) = standings(self.results.isel(scenario=[chosen.index]))
        if label in found.table.index and math.isfinite(found.table.at[label, "error"]):
            log.info(f"In that scenario its {measured(found, label)}.")
        else:
            log.warning("It has no result in that scenario, so how well it does is not known.")


def sources_of(campaign: Campaign) -> list[Source]:
    """List the files that a campaign's populations come from."""
    return [given.source for given in campaign.populations.values() if isinstance(given, FromFile)]


def read_standing(
    campaign: Campaign, targets: Source, scratch: Path, scenario: str | int | None, setting: str | int | None
) -> Standing:
    """Read a campaign's results and its populations, and check the labels or positions that the user gave."""
    results = open_results(campaign.store)
    methods = _methods(campaign)
    scenario, setting = _label_at(results, "scenario", scenario), _label_at(results, "setting", setting)
    if setting is not None:
        _check_label("--setting", setting, list(methods))
    candidates = _candidates(campaign, results, scenario)
    # What has changed is imported to the scratch folder, since the campaign's truths go with its results.
    populations = load_populations(campaign, scratch)
    own = _own_populations(campaign, populations, targets)
    with at(campaign.name):
        candidates = choice.of_one_population(candidates, own)
    is_own = candidates[0].values["population"] in own
    return Standing(campaign, results, methods, candidates, populations, is_own, scenario, setting)


def _methods(campaign: Campaign) -> dict[str, Method[object, object]]:
    """List the campaign's settings by their labels, with those that its searches have tried."""
    settings = known_settings(campaign)
    entries = with_distinct_labels([one.entry for one in settings])
    return {entry.label: one.setting.method for entry, one in zip(entries, settings, strict=True)}


def _label_at(results: xr.Dataset, dimension: str, given: str | int | None) -> str | None:
    """Turn a position in the results into its label. A label may be newer than the results, so it is checked later."""
    if given is None or isinstance(given, str):
        return given
    return label_among(results[dimension].values.tolist(), dimension, given)


def _check_label(option: str, label: str, labels: Sequence[str]) -> None:
    if label not in labels:
        raise InputError(f"{option} {label!r}: the campaign has none of that name; {suggest(label, labels)}")


def _candidates(campaign: Campaign, results: xr.Dataset, label: str | None) -> list[Candidate]:
    """List the scenarios that have been run on a population that the campaign still uses, or the one that is named."""
    described = zip(
        results["scenario"].values.tolist(),
        parameters_of(results, "scenario"),
        compare(results)["best"].values.tolist(),
        strict=True,
    )
    used = {request.population for request in campaign.scenarios}
    candidates = [Candidate(index, *one) for index, one in enumerate(described) if one[1]["population"] in used]
    if not candidates or attributes_of(results).study != campaign.study.name:
        raise InputError(f"{campaign.name}: has no results for its populations; start with `imputesweep run`")
    if label is None:
        return candidates
    _check_label("--scenario", label, [one.label for one in candidates])
    return [one for one in candidates if one.label == label]


def _own_populations(campaign: Campaign, populations: Mapping[str, Population], source: Source) -> set[str]:
    """Name the populations that were imported from the targets' own files."""
    raw, own = cache(lambda pedigree: fingerprint(source.model_copy(update={"pedigree": pedigree}))), set()
    for name, population in populations.items():
        given = campaign.populations[name]
        # Another pedigree makes no other genotypes.
        if isinstance(given, FromFile) and population.truth.origin == prepared_origin(
            given, raw(given.source.pedigree)
        ):
            own.add(name)
    return own
