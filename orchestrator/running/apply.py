"""From the targets' file to the imputed one. All that can be wrong with the input is found before a worker starts."""

import pickle
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import xarray as xr

from ...experiments.applying import choice
from ...experiments.applying.choice import Candidate, Likeness
from ...experiments.applying.imputing import describe_filling, prepare_application
from ...experiments.applying.parts import output_header, split
from ...experiments.contract.errors import TaskError
from ...experiments.report.sentences import measured
from ...experiments.report.standings import standings
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.compare import compare
from ...storage.alignment.aligned import Aligned, align_with
from ...storage.disk.files import scratch_folder
from ...storage.disk.outputs import check_outputs, check_writable
from ...storage.errors import InputError, at, suggest
from ...storage.formats.reading import source_files
from ...storage.formats.source import Source
from ...storage.formats.writers.table import output_format, publish
from ...storage.messages import counted, log, quoted, silenced
from ...storage.results.folder import APPLYING, LOGS, PARCELS
from ...storage.results.layout import Entry, Status
from ...storage.results.reading import is_from_earlier_release, open_results
from ...storage.results.schema import layout_digest
from ...storage.truths.importing import fingerprint
from ...storage.truths.targets import Targets, read_targets
from ..campaign.model import Campaign, FromFile
from ..clusters.choice import Connect
from ..planning.plan import Plan, make_plan
from ..planning.populations import load_populations, prepared_origin
from ..worker.applying import Order, Written, write_chromosome
from .dispatch import Call, dispatch
from .fixed_work import FixedWork
from .holding import Holder, hold

_PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Request:
    """What the user asks of `apply`. Without labels, the scenario is the nearest and the setting its best."""

    targets: Source
    out: Path
    scenario: str | None = None
    setting: str | None = None
    force: bool = False


def apply(campaign: Campaign, request: Request, connect: Connect) -> None:
    """Impute the targets and write `request.out`. Raises TaskError if the setting fails on a chromosome."""
    if not campaign.study.can_apply:
        raise InputError(f"{campaign.name}: is a {campaign.study.name} study, and only imputation can be applied")
    source = _as_the_campaign_reads(request.targets, campaign)
    _check_out(request, campaign, source)
    if attributes_of(open_results(campaign.file or campaign.folder)).campaign != campaign.text:
        raise InputError(f"{campaign.name}: has changed since its results; `imputesweep run` brings them up to date")

    with hold(campaign.folder) as holder, scratch_folder(campaign.folder / APPLYING) as folder:
        results = open_results(campaign.store)
        plan = _plan_of_results(campaign, results)
        named = None if request.setting is None else _labelled("--setting", request.setting, plan.layout.settings)
        scenario, targets, aligned = _align(plan, request, source, folder)
        s = scenario.index
        k = _winner(campaign, results, s) if named is None else named
        _describe_choice(results.isel(scenario=[s]), plan.layout.settings[k].label, won=named is None)

        application = prepare_application(scenario, targets, campaign.populations[scenario.population_name].curation)
        output = output_format(request.out)
        order = Order(application, plan.scenarios[s], plan.settings[k], campaign.options.timeout, output)
        saved = _save_parts(campaign, order, k, aligned, folder)
        written = _write_parts(order, saved, connect, holder)

        _check_out(request, campaign, source)  # again, as hours may have passed
        about = {
            "Version": version("imputesweep"),
            "Scenario": scenario.label,
            "Setting": plan.layout.settings[k].label,
            "Seed": str(campaign.options.seed),
        }
        contigs = [contig for part in written for contig in part.contigs]
        publish(request.out, output_header(targets, aligned, contigs, about), [part.path for part in written])

    log.info(describe_filling(scenario, sum((part.counts for part in written), Counter[str]())))
    files = " and its ".join([str(request.out), *output.companions])
    seconds = sum(part.cpu_seconds for part in written)
    log.info(f"Wrote {files}; imputing took {seconds:,.1f} CPU seconds.")


def _as_the_campaign_reads(source: Source, campaign: Campaign) -> Source:
    """Give a population's own file the reading options that the campaign has for it."""
    for given in campaign.populations.values():
        if isinstance(given, FromFile) and given.source.path.resolve() == source.path.resolve():
            return given.source.model_copy(update=source.model_dump(exclude_defaults=True))
    return source


def _check_out(request: Request, campaign: Campaign, targets: Source) -> None:
    """Refuse an output of no known format, one that cannot be written, and one that would replace a file unasked."""
    out = request.out
    outputs = output_format(out).files(out)
    if any(out.resolve().is_relative_to(campaign.folder.resolve() / name) for name in (APPLYING, PARCELS)):
        raise InputError(f"--out {out}: that folder is deleted when `apply` ends")
    check_writable(out)
    sources = [targets, *(given.source for given in campaign.populations.values() if isinstance(given, FromFile))]
    inputs = [path for source in sources for path in source_files(source).values()]
    check_outputs(outputs, inputs, force=request.force)


def _plan_of_results(campaign: Campaign, results: xr.Dataset) -> Plan:
    """Plan the campaign again, and refuse results that are not those of this plan."""
    if is_from_earlier_release(results):
        raise InputError(f"{campaign.name}: an earlier release wrote its results; `imputesweep run` updates them")
    populations = load_populations(campaign)
    with silenced():  # `run` has given the notes
        plan = make_plan(campaign, populations)
    if attributes_of(results).layout != layout_digest(plan.layout):
        raise InputError(
            f"{campaign.name}: its genotypes, a file that it names or a program has changed since its results; "
            "`imputesweep run` brings them up to date"
        )
    return plan


def _labelled(option: str, label: str, entries: Sequence[Entry]) -> int:
    """Find the scenario or setting that an option names."""
    labels = [entry.label for entry in entries]
    if label not in labels:
        raise InputError(f"{option} {label!r}: the campaign has none of that name; {suggest(label, labels)}")
    return labels.index(label)


def _align(plan: Plan, request: Request, source: Source, folder: Path) -> tuple[Candidate, Targets, Aligned]:
    """Read the targets, align them with their population, and find the scenario that is like them."""
    campaign, entries = plan.campaign, plan.layout.scenarios
    candidates = [
        choice.candidate(s, entry.label, entry.values["population"], scenario.population, scenario.design)
        for s, (entry, scenario) in enumerate(zip(entries, plan.scenarios, strict=True))
    ]
    raw = fingerprint(source)
    own = {
        name
        for name, truth in plan.layout.truths.items()
        if truth.origin == prepared_origin(campaign.populations[name], raw)
    }
    if request.scenario is None:
        with at(campaign.name):
            candidates = choice.of_one_population(candidates, own)
    else:
        candidates = [candidates[_labelled("--scenario", request.scenario, entries)]]

    targets, markers = read_targets(source, folder / "calls")
    first = candidates[0]
    with at(source.path):
        is_own = first.population_name in own
        aligned = align_with(first.population.truth, targets, markers, own=is_own, keep_filtered=source.keep_filtered)

    likeness = Likeness(aligned.density, targets.missing)
    with at(campaign.name):
        chosen = choice.nearest(candidates, likeness) if request.scenario is None else first
        choice.check_applicable(entries[chosen.index].values)
    choice.warn_of_differences(chosen, likeness)
    return chosen, targets, aligned


def _winner(campaign: Campaign, results: xr.Dataset, scenario: int) -> int:
    """Find the best setting of a scenario."""
    best = compare(results)["best"].values[scenario]
    if not best:
        raise InputError(
            f"{campaign.name}: no setting has won {results['scenario'].values[scenario]!r} yet; "
            "`imputesweep run` goes on with the campaign, and --setting names a setting yourself"
        )
    return results["setting"].values.tolist().index(best)


def _describe_choice(results: xr.Dataset, setting: str, *, won: bool) -> None:
    """Say what is applied, and how it did. `results` are those of the one scenario."""
    (one,) = standings(results)
    result = f"its {measured(one, setting)}" if one.table.at[setting, "pairs"] else "it has no result"
    why = "the best in" if won else "as asked, with"
    log.info(f"Applying {setting!r}, {why} scenario {one.scenario!r}: {result}.")
    if won and (pending := int((results["status"] == Status.PENDING).sum())):
        log.warning(f"{counted(pending, 'task')} of that scenario still pending, so its best may change.")


def _save_parts(campaign: Campaign, order: Order, setting: int, aligned: Aligned, folder: Path) -> dict[str, Path]:
    """Save each chromosome's part for a worker. Return the files by chromosome, in the order of the output."""
    scenario = order.application.scenario
    sums = open_results(campaign.store, population=scenario.population_name)["marker_sums"][scenario.index, setting]
    saved = {}
    for part in split(aligned, sums, order.setting.method, lift=scenario.lifts):
        saved[part.chromosome] = folder / f"{len(saved)}.pickle"
        saved[part.chromosome].write_bytes(pickle.dumps(part))
    return saved


def _write_parts(order: Order, saved: dict[str, Path], connect: Connect, holder: Holder) -> list[Written]:
    """Have the workers impute the chromosomes, the longest first. Return them in the order of `saved`."""
    longest_first = sorted(saved, key=lambda name: -saved[name].stat().st_size)
    calls = [Call([name], partial(write_chromosome, order, saved[name])) for name in longest_first]
    next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, 0

    def raise_any_fault() -> None:
        for name, fault in work.faults.items():
            file = holder.folder / LOGS / "apply.log"
            file.write_text(f"{fault.message}\n{fault.log}\n", errors="replace")
            raise TaskError(f"on chromosome {quoted(name)}: {fault.message} (log: {file})")

    def look() -> None:
        nonlocal next_progress, shown
        holder.look(cluster)
        raise_any_fault()
        if len(work.results) > shown and time.monotonic() > next_progress:
            next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, len(work.results)
            log.info(f"{shown:,} of {counted(len(saved), 'chromosome')} done")

    work = FixedWork[str, Written](calls, look)
    with connect() as cluster:
        dispatch(work, cluster, timeout=order.timeout, parcels=holder.folder / PARCELS)
    raise_any_fault()
    return [work.results[name] for name in saved]
