"""The way that `apply` and `impute` share, from aligned targets to the output.

The workers impute and check each stretch, which is a chromosome or a window. The driver pools what the checks found,
since a sample is judged on its whole genome. Then the workers write the stretches, and the driver joins them.
"""

import filecmp
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count, groupby
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...experiments.applying import account
from ...experiments.applying.account import Account
from ...experiments.applying.checking.findings import Route
from ...experiments.applying.checking.verdicts import judge
from ...experiments.applying.herd import Herd
from ...experiments.applying.info import INFO
from ...experiments.applying.methods import Imputing, is_naive, methods_for
from ...experiments.applying.output_samples import output_samples
from ...experiments.applying.parts import OutputPart, header_of, split
from ...experiments.applying.seams import turns
from ...experiments.applying.sheet import Policy
from ...experiments.applying.stretches import stretches_of
from ...storage.alignment.aligned import Aligned
from ...storage.dimensions import join
from ...storage.disk.pickles import save
from ...storage.formats.source import Source
from ...storage.formats.writers.header import Header
from ...storage.formats.writers.table import publish
from ...storage.messages import listed, log, note
from ...storage.pedigrees.audit import Findings
from ...storage.tables.spreadsheet import to_csv
from ..planning.keys import setting_key
from ..worker.applying import Imputed, Order, impute_saved, write_saved
from .request import Request
from .site import Saved, Site, on_workers


@dataclass(frozen=True)
class Job:
    """What is imputed, and by which setting."""

    request: Request
    other_inputs: Sequence[Source]
    aligned: Aligned
    herd: Herd
    parentage: Findings
    method: Imputing
    about: Mapping[str, str]  # the setting and any scenario, for the output's header
    seed: int
    timeout: float
    lift: bool = True  # the targets get the markers that they lack


def carry_out(job: Job, site: Site) -> pd.DataFrame:
    """Impute the targets, write the output and its table of samples, and tell the user what they got.

    Returns that table. Raises TaskError if the setting fails on a chromosome.
    """
    request, herd = job.request, job.herd
    parts = list(split(job.aligned, lift=job.lift, needs_positions="positions" in job.method.algorithm.needs))
    methods = methods_for(job.method, herd, parts)
    samples = output_samples(herd)
    header = replace(
        header_of(herd.targets, parts, job.about, job.seed),
        samples=samples.names,
        info=INFO,
        has_dosages=True,
        has_probabilities=bool(herd.n_sequenced),
        sex=samples.sex,
        parent_id=samples.parent_id,
        families=samples.families,
    )
    request.format.check(header, join([part.markers for part in parts], "variants"))
    order = Order(herd, methods, setting_key(job.method), job.seed, job.timeout, request.format)
    saved = _save(job, parts, site.scratch)
    del parts

    with site.connect() as cluster:
        imputing_calls = [partial(impute_saved, order, one.path) for one in saved]
        imputed = on_workers(imputing_calls, saved, cluster, site, job.timeout, done="imputed", is_last=False)
        start = time.process_time()
        verdicts = judge([one for part in imputed for one in part.sketches()], len(samples.names))
        judging_seconds = time.process_time() - start
        is_empty = account.empty_samples(herd, np.sum([one.n_calls for one in imputed], axis=0))
        withholds = not (request.fill_all or is_naive(job.method))
        policy = Policy(is_empty, withholds, request.fill_all, request.min_probability, request.keep_calls)
        writing_calls = [
            partial(write_saved, order, verdicts, policy, found.pieces, turned, one.path)
            for found, turned, one in zip(imputed, _turns(saved, imputed), saved, strict=True)
        ]
        written = on_workers(writing_calls, saved, cluster, site, job.timeout, done="written")

    poor_markers = join([part.poor_markers for part in written], "variants")
    tallies = reduce(add, (part.tallies for part in written))
    outcome = Account(herd, samples, verdicts, policy, tallies, poor_markers)
    tables = {
        request.sample_table: account.sample_table(outcome, header.sample_columns()),
        request.marker_table: account.poor_marker_table(outcome),
        request.parentage_table: job.parentage.table(),
    }
    _publish(job, header, [path for part in written for path in part.paths], tables, site.scratch)

    account.describe(outcome)
    imputing = sum(part.imputing_seconds for part in imputed)
    checking = judging_seconds + sum(part.checking_seconds for part in [*imputed, *written])
    log.info(
        f"Wrote {_files(request, tables)}; imputing took {imputing:,.1f} CPU seconds, and checking {checking:,.1f}."
    )
    return account.with_numbers(tables[request.sample_table])


def _save(job: Job, parts: Sequence[OutputPart], folder: Path) -> list[Saved]:
    """Save the stretches for the workers, in the order of the output."""
    genome, saved = sum(len(part.imputed_rows) for part in parts), []
    for part in parts:
        for stretch in stretches_of(job.herd, part, job.method, genome):
            path = save(stretch, folder / f"{len(saved)}.pickle")
            saved.append(Saved(path, part.chromosome, stretch.section, part.markers.n_variants))
    return saved


def _turns(saved: Sequence[Saved], imputed: Sequence[Imputed]) -> Iterator[Mapping[Route, NDArray[np.bool_]]]:
    """Tell for each stretch which samples' haplotypes change places. Each chromosome begins afresh."""
    for _, stretches in groupby(zip(saved, imputed, strict=True), key=lambda pair: pair[0].name):
        yield from turns([found.ends for _, found in stretches])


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
    own = [f"its {role}" for role, file in zip(request.format.companions, companions, strict=True) if file.exists()]
    return listed([main, *own, *(path for path in tables if path.exists())])
