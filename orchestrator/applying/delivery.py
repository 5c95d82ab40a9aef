"""The way that `apply` and `impute` share, from aligned targets to the output.

The workers impute and check each chromosome. The driver pools what the checks found, since a sample is judged on its
whole genome. Then the workers write the chromosomes, and the driver joins them.
"""

import filecmp
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from importlib.metadata import version
from itertools import count
from operator import add
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from ...experiments.applying import account
from ...experiments.applying.account import Account
from ...experiments.applying.checking.verdicts import judge
from ...experiments.applying.delivering import Policy
from ...experiments.applying.herd import Herd
from ...experiments.applying.info import INFO
from ...experiments.applying.methods import Imputing, Methods, is_naive, methods_for
from ...experiments.applying.output_samples import OutputSamples, output_samples
from ...experiments.applying.parts import OutputPart, split
from ...experiments.contract.errors import TaskError
from ...storage.alignment.aligned import Aligned
from ...storage.dimensions import join
from ...storage.formats.source import Source
from ...storage.formats.writers.header import Header
from ...storage.formats.writers.table import publish
from ...storage.messages import counted, log, note, quoted
from ...storage.results.folder import PARCELS
from ...storage.tables.spreadsheet import to_csv
from ..clusters.choice import Connect
from ..clusters.cluster import Cluster
from ..planning.keys import setting_key
from ..running.dispatch import dispatch
from ..running.fixed_work import FixedWork
from ..running.holding import Holder
from ..running.work import Call
from ..worker.applying import Order, impute_chromosome, write_chromosome
from ..worker.replies import Fault
from .request import Request

_PROGRESS_SECONDS = 10

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """What is imputed, and by which setting."""

    request: Request
    other_inputs: Sequence[Source]
    aligned: Aligned
    herd: Herd
    method: Imputing
    about: Mapping[str, str]  # the setting and any scenario, for the output's header
    seed: int
    timeout: float
    lift: bool = True  # the targets get the markers that they lack


@dataclass(frozen=True)
class Site:
    """Where the work is done."""

    connect: Connect
    holder: Holder
    scratch: Path  # a folder that all workers see
    failure_log: Path


def carry_out(job: Job, site: Site) -> None:
    """Impute the targets, write the output and its table of samples, and tell the user what they got.

    Raises TaskError if the setting fails on a chromosome.
    """
    request, herd = job.request, job.herd
    parts = list(split(job.aligned, lift=job.lift, needs_positions="positions" in job.method.algorithm.needs))
    methods = methods_for(job.method, herd, parts)
    samples = output_samples(herd)
    header = _header(job, samples, parts)
    request.format.check(header, join([part.markers for part in parts], "variants"))
    order = _order(job, methods, parts)
    saved = _save(parts, site.scratch)
    del parts

    with site.connect() as cluster:
        imputing_calls = {name: partial(impute_chromosome, order, path) for name, path in saved.items()}
        imputed = _on_workers(imputing_calls, saved, cluster, site, job.timeout, is_last=False)
        start = time.process_time()
        verdicts = judge([one for part in imputed for one in part.sketches()], len(samples.names))
        judging_seconds = time.process_time() - start
        is_empty = account.empty_samples(herd, np.sum([one.n_calls for one in imputed], axis=0))
        withholds = not (request.fill_all or is_naive(job.method))
        policy = Policy(is_empty, withholds, request.fill_all, request.min_probability)
        write = partial(write_chromosome, order, verdicts, policy)
        writing_calls = {part.chromosome: partial(write, part.pieces, saved[part.chromosome]) for part in imputed}
        written = _on_workers(writing_calls, saved, cluster, site, job.timeout, is_last=True)

    poor_markers = join([part.poor_markers for part in written], "variants")
    tallies = reduce(add, (part.tallies for part in written))
    outcome = Account(herd, samples, verdicts, policy, tallies, poor_markers)
    tables = {
        request.sample_table: account.sample_table(outcome, header.sample_columns()),
        request.marker_table: account.poor_marker_table(outcome),
    }
    _publish(job, header, [part.path for part in written], tables, site.scratch)

    account.describe(outcome)
    imputing = sum(part.imputing_seconds for part in imputed)
    checking = judging_seconds + sum(part.checking_seconds for part in [*imputed, *written])
    log.info(
        f"Wrote {_files(request, tables)}; imputing took {imputing:,.1f} CPU seconds, and checking {checking:,.1f}."
    )


def _header(job: Job, samples: OutputSamples, parts: Sequence[OutputPart]) -> Header:
    filters = job.aligned.targets.variant_filters
    return Header(
        samples.names,
        chromosomes=[contig for part in parts for contig in part.markers.contigs()[0]],
        filters=set() if filters is None else set(filters.tolist()),
        info=INFO,
        about={"Version": version("imputesweep"), **job.about, "Seed": str(job.seed)},
        has_dosages=True,
        sex=samples.sex,
        parent_id=samples.parent_id,
        families=samples.families,
        header_lines=job.herd.targets.header_lines,
    )


def _order(job: Job, methods: Methods, parts: Sequence[OutputPart]) -> Order:
    genome = sum(len(part.imputed_rows) for part in parts)
    return Order(job.herd, methods, setting_key(job.method), job.seed, job.timeout, genome, job.request.format)


def _save(parts: Sequence[OutputPart], folder: Path) -> dict[str, Path]:
    """Save each chromosome's part for the workers. Return the files by chromosome, in the order of the output."""
    saved = {part.chromosome: folder / f"{number}.pickle" for number, part in enumerate(parts)}
    for part in parts:
        saved[part.chromosome].write_bytes(pickle.dumps(part))
    return saved


def _on_workers(
    functions: Mapping[str, Callable[..., Result | Fault]],
    saved: Mapping[str, Path],
    cluster: Cluster,
    site: Site,
    timeout: float,
    *,
    is_last: bool,
) -> list[Result]:
    """Have the workers call each saved part's function, the longest first. Return the results in their order."""
    longest_first = sorted(saved, key=lambda name: -saved[name].stat().st_size)
    calls = [Call([name], functions[name]) for name in longest_first]
    next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, 0

    def raise_any_fault() -> None:
        for name, fault in work.faults.items():
            site.failure_log.write_text(f"{fault.message}\n{fault.log}\n", errors="replace")
            raise TaskError(f"on chromosome {quoted(name)}: {fault.message} (log: {site.failure_log})")

    def look() -> None:
        nonlocal next_progress, shown
        site.holder.look(cluster)
        raise_any_fault()
        if len(work.results) > shown and time.monotonic() > next_progress:
            next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, len(work.results)
            log.info(f"{shown:,} of {counted(len(saved), 'chromosome')} {'written' if is_last else 'imputed'}")

    work = FixedWork[str, Result](calls, look, is_last=is_last)
    dispatch(work, cluster, timeout=timeout, parcels=site.holder.own / PARCELS)
    raise_any_fault()
    return [work.results[name] for name in saved]


def _publish(
    job: Job, header: Header, parts: Sequence[Path], tables: Mapping[Path, pd.DataFrame], folder: Path
) -> None:
    """Put the output in place, together with those of the tables that have rows. Older ones go."""
    request = job.request
    request.check_files(job.other_inputs)  # again, as hours may have passed
    drafts = {path.name: folder / path.name if len(table) else None for path, table in tables.items()}
    for path, table in tables.items():
        if draft := drafts[path.name]:
            draft.write_text(to_csv(table), encoding="utf-8")
        # Another output of the same stem, such as herd.bed beside herd.vcf.gz, may have another table.
        if path.exists() and not request.force and not (draft and filecmp.cmp(path, draft, shallow=False)):
            kept = next(one for one in (path.with_suffix(f".{n}.csv") for n in count(1)) if not one.exists())
            drafts[kept.name] = Path(shutil.copy(path, folder / kept.name))
            note(f"{path} described another output, and is kept as {kept.name}.")
    publish(request.out, header, parts, name=request.out_format, further=drafts)


def _files(request: Request, tables: Iterable[Path]) -> str:
    """List the files that were written."""
    main, *companions = request.format.files(request.out)
    roles = [role for role, file in zip(request.format.companions, companions, strict=True) if file.exists()]
    return ", and ".join([" and its ".join([str(main), *roles]), *(str(path) for path in tables if path.exists())])
