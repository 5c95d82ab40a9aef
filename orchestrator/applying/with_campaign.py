"""`apply`: imputing with a campaign's winner. All that can be wrong with the input is found before a worker starts.

The results only name the winner. Since the targets are checked for themselves, the population may have grown since,
and the campaign's file too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from ...experiments.applying import choice
from ...experiments.applying.choice import Candidate
from ...experiments.applying.herd import Reference, gather_herd, target_chips, whole_population, without_pairs_of
from ...experiments.applying.methods import Imputing, as_imputer
from ...experiments.applying.relatives import with_relatives
from ...experiments.contract.population import Population
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.compare import compare
from ...storage.alignment.aligned import align_with
from ...storage.disk.fence import DRIVER
from ...storage.disk.files import scratch_folder
from ...storage.errors import InputError, at, suggest
from ...storage.formats.source import Source
from ...storage.messages import counted, log, note, silenced
from ...storage.results.folder import APPLYING, LOGS
from ...storage.results.layout import Status, label_among, with_distinct_labels
from ...storage.results.reading import open_results, parameters_of
from ...storage.truths.importing import fingerprint
from ...storage.truths.targets import read_targets
from ..campaign.model import Campaign, FromFile
from ..clusters.choice import Connect
from ..planning.plan import known_settings, make_plan
from ..planning.populations import load_populations, prepared_origin
from ..running.holding import hold
from .delivery import Job, Site, carry_out
from .request import Request


def apply(
    campaign: Campaign,
    request: Request,
    connect: Connect,
    *,
    scenario: str | int | None = None,
    setting: str | int | None = None,
) -> pd.DataFrame:
    """Impute the targets and write the output. Without labels, the scenario is the nearest and the setting its best.

    Returns the table of samples. Raises TaskError if the setting fails on a chromosome.
    """
    if not campaign.study.can_apply:
        raise InputError(f"{campaign.name}: is a {campaign.study.name} study, and only imputation can be applied")
    request = replace(request, targets=_as_the_campaign_reads(request.targets, campaign))
    sources = [given.source for given in campaign.populations.values() if isinstance(given, FromFile)]
    if request.out.resolve().is_relative_to(campaign.folder.resolve() / DRIVER):
        raise InputError(f"--out {request.out}: that folder is deleted when `apply` ends")
    request.check_files(sources)
    open_results(campaign.file or campaign.folder)  # so that no folder is made for a campaign that has not run

    with hold(campaign.folder) as holder, scratch_folder(holder.own / APPLYING) as folder:
        results = open_results(campaign.store)
        methods = _methods(campaign)
        scenario, setting = _label_at(results, "scenario", scenario), _label_at(results, "setting", setting)
        if setting is not None:
            _check_label("--setting", setting, list(methods))
        candidates = _candidates(campaign, results, scenario)
        # What has changed is imported to the scratch folder, since the campaign's truths go with its results.
        populations = load_populations(campaign, folder)
        own = _own_populations(campaign, populations, request.targets)
        with at(campaign.name):
            candidates = choice.of_one_population(candidates, own)
        name = candidates[0].values["population"]
        truth = populations[name].truth

        targets, markers = read_targets(request.targets, folder / "calls")
        with at(request.targets.name):
            aligned = align_with(truth, targets, markers, own=name in own, keep_filtered=request.targets.keep_filtered)
            chips = target_chips(aligned, targets)

        likeness = choice.likeness_of(aligned, chips, targets)
        sums = cache(lambda: open_results(campaign.store, population=name)["marker_sums"])
        with at(campaign.name):
            chosen = choice.nearest(candidates, likeness, sums)
            choice.check_applicable(chosen)
            label = setting or _winner(chosen, methods)
            reference = _reference(campaign, populations, chosen)
        _describe_choice(campaign, results, chosen, setting)
        if setting is None:
            choice.note_differences(chosen, likeness, sums)

        if campaign.populations[name].curation.pseudo_s0:
            reference = without_pairs_of(targets, truth, reference)
        herd = gather_herd(aligned, targets, chips, reference, own=name in own, with_panel=request.with_panel)
        given = campaign.populations[name]
        usual_file = given.source.pedigree if isinstance(given, FromFile) else None
        herd, parentage = with_relatives(herd, aligned, request.targets.pedigree, usual_file)
        job = Job(
            request,
            sources,
            aligned,
            herd,
            parentage,
            methods[label],
            about={"Scenario": chosen.label, "Setting": label},
            seed=campaign.options.seed,
            timeout=campaign.options.timeout,
            lift=scenario is None or chosen.lifts or chosen.has_reads,
        )
        return carry_out(job, Site(connect, holder, folder, campaign.folder / LOGS / "apply.log"))


def _as_the_campaign_reads(source: Source, campaign: Campaign) -> Source:
    """Give a population's own files the reading options that the campaign has for them."""

    def paths(one: Source) -> list[object]:
        return [part.path.resolve() for part in one.parts]

    for given in campaign.populations.values():
        if isinstance(given, FromFile) and paths(given.source) == paths(source):
            maps_are_given = any(part.map for part in source.parts)
            asked = source.model_dump(exclude_defaults=True, exclude=None if maps_are_given else {"further"})
            return given.source.model_copy(update=asked)
    return source


def _methods(campaign: Campaign) -> dict[str, Imputing]:
    """List the campaign's settings by their labels, with those that its searches have tried."""
    settings = known_settings(campaign)
    entries = with_distinct_labels([one.entry for one in settings])
    return {entry.label: as_imputer(one.setting.method) for entry, one in zip(entries, settings, strict=True)}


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


def _winner(chosen: Candidate, methods: Mapping[str, object]) -> str:
    remedy = "`imputesweep run` goes on with the campaign, and --setting names a setting yourself"
    if not chosen.best:
        raise InputError(f"no setting has won {chosen.label!r} yet; {remedy}")
    if chosen.best not in methods:
        raise InputError(f"{chosen.best!r} has won {chosen.label!r}, but is no longer among its settings; {remedy}")
    return chosen.best


def _reference(campaign: Campaign, populations: Mapping[str, Population], chosen: Candidate) -> Reference:
    """Find the panel and the map of a scenario, in the population as it is today."""
    truth = populations[chosen.values["population"]].truth
    if chosen.is_plain:
        return whole_population(truth)
    with silenced():  # `run` has given the notes
        plan = make_plan(campaign, populations)
    distances = [chosen.distance_to(entry.values) for entry in plan.layout.scenarios]
    if math.isinf(min(distances)):
        raise InputError(
            f"no longer has the scenario {chosen.label!r}; `imputesweep run` brings its results up to date"
        )
    return choice.reference_of(truth, plan.scenarios[int(np.argmin(distances))].design)


def _describe_choice(campaign: Campaign, results: xr.Dataset, chosen: Candidate, setting: str | None) -> None:
    if setting is not None:
        log.info(f"Applying {setting!r}, as asked, with scenario {chosen.label!r}.")
        return
    log.info(f"Applying {chosen.best!r}, the best in scenario {chosen.label!r}.")
    if pending := int((results["status"][chosen.index] == Status.PENDING).sum()):
        log.warning(f"{counted(pending, 'task')} of that scenario still pending, so its best may change.")
    if attributes_of(results).campaign != campaign.text:
        note(f"{campaign.name} has changed since that was found; `imputesweep run` may find a better setting.")
