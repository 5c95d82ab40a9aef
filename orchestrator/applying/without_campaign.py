"""`impute`: imputing with one setting that the user names, and no campaign."""

import shlex
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...experiments.applying.herd import gather_herd, target_chips, whole_population
from ...experiments.applying.methods import Imputing, as_imputer, default_method
from ...experiments.applying.relatives import with_relatives
from ...experiments.contract.algorithm import Method
from ...experiments.contract.functions import carry, is_users_algorithm
from ...experiments.contract.parameters import validate
from ...experiments.studies import STUDIES
from ...storage.alignment.aligned import align_with
from ...storage.disk.files import scratch_folder
from ...storage.errors import InputError, at
from ...storage.formats.source import Source
from ...storage.messages import log, silenced
from ...storage.results.folder import APPLYING, LOGS
from ...storage.tables.text import suffix
from ...storage.truths.importing import import_truth
from ...storage.truths.store import is_truth
from ...storage.truths.targets import read_targets
from ...storage.truths.truth import Truth, read_truth
from ..campaign.model import Options
from ..campaign.toml_files import look_up
from ..clusters.choice import Connect
from ..planning.keys import setting_key
from ..planning.labels import setting_entry
from ..running.holding import held_for_now
from .delivery import Job, carry_out
from .request import Request
from .site import Site


def work_folder(out: Path) -> Path:
    """Name the folder that holds an output's work while it is made. It lies beside it, where a cluster can see it."""
    return out.absolute().with_name(f".{out.name}.work")


def panel_source(paths: Sequence[Path] | None, panel_map: Path | None, targets: Source) -> Source | None:
    """Say how the panel's files are read: as the targets' where they have the same ending, and otherwise plainly."""
    if not paths:
        if panel_map:
            raise InputError("--panel-map needs a --panel")
        return None
    first = targets.parts[0]
    is_alike = all(suffix(path) == suffix(first.path) for path in paths)
    shared = (
        first.model_dump(exclude_defaults=True, exclude={"sample_info", "pedigree", "counted_allele"})
        if is_alike
        else {}
    )
    own = {"path": list(paths), "map": panel_map or shared.get("map"), "genetic_map": targets.genetic_map}
    return validate(Source, shared | own)


def impute(request: Request, connect: Connect, *, panel: Source | None = None, setting: Any = None) -> pd.DataFrame:
    """Impute the targets from each other and from the `panel`, and write the output.

    Returns the table of samples. Raises TaskError if the setting fails on a chromosome.
    """
    method = None if setting is None else read_setting(setting)
    sources = [panel] if panel else []
    request.check_files(sources)

    with held_for_now(work_folder(request.out)) as holder, scratch_folder(holder.own / APPLYING) as folder:
        targets, markers = read_targets(request.targets, folder / "calls")
        truth = _population(request.targets, panel, folder / "truth.zarr")
        everyone = whole_population(truth)  # first, since finding its repeats takes much memory for a while
        with at(request.targets.name):
            aligned = align_with(truth, targets, markers, own=not panel, keep_filtered=request.targets.keep_filtered)
            chips = target_chips(aligned, targets)
        method = method or default_method(has_positions=not aligned.pooled)
        label = setting_entry(setting_key(method), method, Path.cwd()).label
        log.info(f"Imputing with {label!r}.")

        herd = gather_herd(aligned, targets, chips, everyone, own=not panel, with_panel=request.with_panel)
        herd, parentage = with_relatives(herd, aligned, request.targets.pedigree)
        options = Options()
        job = Job(request, sources, aligned, herd, parentage, method, {"Setting": label}, options.seed, options.timeout)
        return carry_out(job, Site(connect, holder, folder, holder.folder / LOGS / "impute.log"))


def read_setting(given: Any) -> Imputing:
    """Read a setting, and find its program. It is a label of `compare`, a settings block, or the user's own algorithm.

    >>> read_setting("hmm ne=300 err=auto").changes(), read_setting({"algorithm": "knn", "k": 3}).changes()
    ({'ne': 300.0}, {'k': 3})
    """
    study = STUDIES["imputation"]
    with at(f"--setting {given!r}"):
        if isinstance(given, str):
            values = _block(given)
        else:
            values = dict(given) if isinstance(given, Mapping) else {"algorithm": given}
        named = values.pop("algorithm", None)
        if is_users_algorithm(named):
            carried = carry(named, study)
            method = carried.method(validate(carried.algorithm.parameters, values, Path.cwd()))
        else:
            name, algorithm = look_up("algorithm", named, study.algorithms)
            method = Method(name, algorithm, validate(algorithm.parameters, values, Path.cwd()))
        method.program()
    return as_imputer(method)


def _block(label: str) -> dict[str, Any]:
    try:
        name, *pairs = shlex.split(label) or [""]
    except ValueError as error:
        raise InputError(str(error).lower()) from None
    if stray := [pair for pair in pairs if "=" not in pair.strip("=")]:
        raise InputError(f'{stray[0]!r} is not NAME=VALUE; a setting reads as "hmm ne=300 err=0.001"')
    return {key: _value(value) for key, value in (pair.split("=", 1) for pair in pairs)} | {"algorithm": name}


def _value(text: str) -> object:
    """Read a value as a campaign file would have it, or else take it for text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _population(targets: Source, panel: Source | None, path: Path) -> Truth:
    """Import the panel to `path`, or the targets where they are all there is. A truth store serves as it is."""
    if panel is None:
        with silenced():  # reading them as targets has said it all
            return import_truth(targets, path).truth
    if is_truth(panel.path) and panel == Source(path=panel.path):
        return read_truth(panel.path.absolute())
    summary = import_truth(panel, path)
    summary.account.log()
    return summary.truth
