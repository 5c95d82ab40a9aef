"""From the targets' file to the imputed VCF. All that can be wrong with the input is found before a worker starts."""

import os
import pickle
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import xarray as xr

from ...experiments.imputation.alignment import align
from ...experiments.imputation.alignment_checks import check_alignment, describe_alignment
from ...experiments.imputation.masks import FEWEST_TYPED
from ...experiments.study import TaskError
from ...storage.compare import compare
from ...storage.errors import InputError
from ...storage.formats.reading import source_files
from ...storage.genotypes import UNPLACED
from ...storage.importing import Source, fingerprint
from ...storage.layout import Status
from ...storage.report.sentences import measured
from ...storage.report.standings import standings
from ...storage.results import open_results
from ...storage.targets import Targets, read_targets, truth_markers
from ...storage.text import counted, quoted, some
from ...storage.vcf_output import header, index_of, join_parts
from ..calls import Call, make_calls
from ..campaign import Campaign, FromFile
from ..driver import STOP_FILE, Cancelled, Connect, deferred_interrupts, hold
from ..plan import Plan, make_plan
from ..progress import say
from ..tasks import Fault
from ..toml_files import at
from ..truths import load_populations, prepared_origin
from . import choice
from .parts import Aligned, split
from .work import Job, Written, write_chromosome

WORK_FOLDER = "applying"  # in the campaign's folder, which every worker sees


@dataclass(frozen=True)
class Request:
    targets: Source
    out: Path
    scenario: str | None = None
    setting: str | None = None
    force: bool = False


def apply(campaign: Campaign, request: Request, connect: Connect, tell: Callable[[str], None]) -> None:
    """Write `request.out`, and `tell` what is done. Raises TaskError if the setting fails on a chromosome."""
    if campaign.study.name != "imputation":
        raise InputError(f"{campaign.path}: is a {campaign.study.name} study, and only imputation can be applied")
    source = _as_the_campaign_reads(request.targets, campaign)
    _check_out(request, campaign, source)
    choice.check_campaign_unchanged(campaign, open_results(campaign.path))
    with hold(campaign) as report, _work_folder(campaign) as folder:
        results = open_results(campaign.path)
        plan = make_plan(campaign, load_populations(campaign, campaign.folder / "truths", say), lambda note: None)
        choice.check_plan_unchanged(plan, results)
        named = None if request.setting is None else choice.labelled("--setting", request.setting, plan.layout.settings)
        s, targets, aligned = _align(plan, request, source, folder, tell)
        with at(campaign.path):
            k = choice.winner(results, s) if named is None else named
        for line in _describe_choice(plan, results, s, k, won=named is None):
            tell(line)

        known = _among_targets(plan, s, targets, tell)
        job = Job(plan.scenarios[s], plan.settings[k], targets.calls, known, campaign.options.timeout)
        saved = _save_parts(plan, (s, k), job, aligned, folder, tell)
        written = _write_parts(campaign, job, saved, connect, report)
        about = {
            "Version": version("imputesweep"),
            "Scenario": plan.layout.scenarios[s].label,
            "Setting": plan.layout.settings[k].label,
            "Seed": str(campaign.options.seed),
        }
        _check_out(request, campaign, source)  # again, as hours may have passed
        contigs = [contig for name in saved for contig in written[name].contigs]
        head = header(targets.calls.samples, contigs, set(targets.markers.filters.tolist()), about)
        join_parts(request.out, head, [written[name].path for name in saved])
    counts = sum((part.counts for part in written.values()), Counter[str]())
    added = f" and imputed {counts['added']:,} at markers that the targets lacked" * job.lift
    tell(f"Filled {counted(counts['filled'], 'missing call')}{added}; {counts['left']:,} stay missing.")
    seconds = sum(part.cpu_seconds for part in written.values())
    tell(f"Wrote {request.out} and its index; imputing took {seconds:,.1f} CPU seconds.")


def _as_the_campaign_reads(source: Source, campaign: Campaign) -> Source:
    """A population's own file needs its reading options only once, in the campaign."""
    for given in campaign.populations.values():
        if isinstance(given, FromFile) and given.source.path.resolve() == source.path.resolve():
            return given.source.model_copy(update=source.model_dump(exclude_defaults=True))
    return source


def _check_out(request: Request, campaign: Campaign, targets: Source) -> None:
    out = request.out
    if not out.name.endswith(".vcf.gz"):
        raise InputError(f"--out {out}: the output is a compressed VCF, so its name must end in .vcf.gz")
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"--out {out}: {out.parent} is not a folder that can be written to")
    if out.parent.resolve().is_relative_to(campaign.folder.resolve() / WORK_FOLDER):
        raise InputError(f"--out {out}: that folder is deleted when `apply` ends")
    sources = [targets, *(given.source for given in campaign.populations.values() if isinstance(given, FromFile))]
    inputs = {path.resolve() for source in sources for path in source_files(source).values()}
    for path in (out, index_of(out)):
        if path.resolve() in inputs:
            raise InputError(f"--out {out}: is an input, and inputs are never written over; choose another name")
        if path.is_dir():
            raise InputError(f"{path}: is a folder; choose another name")
        if path.exists() and not request.force:
            raise InputError(f"{path}: exists already; add --force to replace it")


@contextmanager
def _work_folder(campaign: Campaign) -> Generator[Path]:
    folder = campaign.folder / WORK_FOLDER
    shutil.rmtree(folder, ignore_errors=True)  # what a killed `apply` left
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _align(
    plan: Plan, request: Request, source: Source, folder: Path, tell: Callable[[str], None]
) -> tuple[int, Targets, Aligned]:
    """Read the targets, align them with their population, and find the scenario that is like them."""
    raw, given = fingerprint(source), plan.campaign.populations
    own = {name for name, truth in plan.layout.truths.items() if truth.origin == prepared_origin(given[name], raw)}
    if request.scenario is None:
        scenarios = choice.of_one_population(plan, own)
    else:
        scenarios = [choice.labelled("--scenario", request.scenario, plan.layout.scenarios)]
    truth, name = (
        plan.scenarios[scenarios[0]].population.truth,
        plan.layout.scenarios[scenarios[0]].values["population"],
    )
    targets = read_targets(source, folder / "calls")
    size = f"{counted(len(targets.calls.samples), 'sample')} x {counted(len(targets.markers.name), 'marker')}"
    for line in (f"Read {size} from {source.path}.", *targets.notes):
        tell(line)

    population = truth_markers(truth)
    alignment = align(targets.markers, population)
    with at(source.path):
        check_alignment(targets.markers, population, alignment)
    for line in describe_alignment(targets.markers, population, alignment, own=name in own):
        tell(line)
    aligned = Aligned(truth, population, targets.markers, alignment)
    likeness = aligned.density, targets.missing
    s = choice.nearest_scenario(plan, scenarios, *likeness) if request.scenario is None else scenarios[0]
    choice.check_applicable(plan, s)
    for line in choice.differences(plan.scenarios[s], *likeness):
        tell(line)
    return s, targets, aligned


def _describe_choice(plan: Plan, results: xr.Dataset, s: int, k: int, *, won: bool) -> Iterator[str]:
    scenario, setting = plan.layout.scenarios[s].label, plan.layout.settings[k].label
    own = results.isel(scenario=[s])
    (one,) = standings(own, compare(own))
    result = f"its {measured(one, setting)}" if one.table.at[setting, "pairs"] else "it has no result"
    yield f"Applying {setting!r}, {'the best in' if won else 'as asked, with'} scenario {scenario!r}: {result}."
    if won and (pending := int((results["status"][s] == Status.PENDING).sum())):
        yield f"warning: {counted(pending, 'task')} of that scenario still pending, so its best may change."


def _among_targets(plan: Plan, s: int, targets: Targets, tell: Callable[[str], None]) -> frozenset[str]:
    """The population's samples that are targets, or were paired from targets."""
    names, samples = set(targets.calls.samples), plan.scenarios[s].population.truth.samples
    among = names.intersection(samples)
    if plan.campaign.populations[plan.layout.scenarios[s].values["population"]].curation.pseudo_s0:
        # A line's own name may hold " x " too.
        cuts = ((sample, match) for sample in samples for match in re.finditer(" x ", sample))
        pairs = {sample for sample, cut in cuts if not names.isdisjoint([sample[: cut.start()], sample[cut.end() :]])}
        if pairs:
            tell("warning: the errors were measured on pairs of these lines (pseudo_s0), and not on single lines.")
        among |= pairs
    return frozenset(among)


def _save_parts(
    plan: Plan, row: tuple[int, int], job: Job, aligned: Aligned, folder: Path, tell: Callable[[str], None]
) -> dict[str, Path]:
    """Each chromosome's file, in the order of the output."""
    sums = open_results(plan.campaign.path, population=plan.layout.scenarios[row[0]].values["population"])
    errors = sums["marker_sums"][row].sel(count=["hidden", "wrong"]).values
    method, saved, short = job.setting.method, {}, []
    for part in split(aligned, errors, lift=job.lift, needs_positions=method.algorithm.needs_positions):
        saved[part.chromosome] = folder / f"{len(saved)}.pickle"
        saved[part.chromosome].write_bytes(pickle.dumps(part))
        if unplaced := part.contig.count(UNPLACED):
            how = "" if part.imputed else ", and not imputed"
            tell(f"{counted(unplaced, 'marker')} with no position: written as chromosome {UNPLACED!r}{how}.")
        elif not part.imputed:
            short.append(part.chromosome)
    if short:
        cause = f"under {FEWEST_TYPED} matched markers"
        tell(f"{counted(len(short), 'chromosome')} with {cause}, written as given: {some(short)}.")
    if absent := [name for name in aligned.truth.chromosomes if name not in saved and name != UNPLACED]:
        tell(f"{counted(len(absent), 'chromosome')} of the population that the targets lack, left out: {some(absent)}.")
    if job.lift and (both := sorted(job.among_targets)):
        tell(
            f"{counted(len(both), 'panel sample')} named as targets, which are thus easier than measured: {some(both)}."
        )
    return saved


def _write_parts(
    campaign: Campaign, job: Job, saved: dict[str, Path], connect: Connect, report: Callable[..., None]
) -> dict[str, Written]:
    longest_first = sorted(saved, key=lambda name: -saved[name].stat().st_size)
    calls = {name: Call(partial(write_chromosome, job, saved[name])) for name in longest_first}
    written: dict[str, Written] = {}
    said = time.monotonic()
    with connect() as cluster, deferred_interrupts() as interrupted:

        def look() -> None:
            if interrupted.is_set():
                raise KeyboardInterrupt
            if (campaign.folder / STOP_FILE).exists():
                raise Cancelled
            report(workers=cluster.slots, jobs=cluster.jobs())

        for name, result in make_calls(cluster, calls, job.timeout, look):
            if isinstance(result, Fault):
                log = campaign.folder / "logs" / "apply.log"
                log.write_text(f"{result.message}\n{result.log}\n", errors="replace")
                raise TaskError(f"on chromosome {quoted(name)}: {result.message} (log: {log})")
            written[name] = result
            if time.monotonic() > said + 10:
                said = time.monotonic()
                say(f"{len(written):,} of {counted(len(saved), 'chromosome')} done")
    return written
