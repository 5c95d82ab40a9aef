"""Computing one task again, to see its calls."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from ...experiments.studies import replay_of
from ...storage.errors import InputError, at
from ...storage.messages import silenced
from ...storage.results.layout import Entry, label_among
from ...storage.results.reading import lazy_results
from ..planning.plan import make_plan
from ..planning.populations import load_populations
from ..worker.replaying import Replay
from .arguments import AnyCampaign, Label, campaign_of


def replay(
    campaign: AnyCampaign, *, scenario: Label | None = None, setting: Label | None = None, replicate: int = 0
) -> xr.Dataset:
    """Compute one task again in this process, and return all that its scores rest on.

    `scenario` and `setting` are labels or positions in the results, and may be left out where there is only one. The
    task gets the same hidden calls and random numbers as in `run`. Nothing is stored, and whatever the algorithm raises
    reaches you with its traceback.

    Of an imputation task, the Dataset has `truth`, `mask`, `observed`, `calls`, `dosage` and `wrong`, each along
    `variants` and `samples`. Its attributes have the task's scores. Each variable's `long_name` says more.
    """
    checked = campaign_of(campaign)
    lay_out = replay_of(checked.study.name)
    with TemporaryDirectory(prefix="imputesweep-") as scratch:
        with silenced():  # `run` has given the notes
            plan = make_plan(checked, load_populations(checked, Path(scratch)))
        results = lazy_results(checked.store) if checked.store.exists() else None
        with at(checked.name):
            s = _place(results, "scenario", plan.layout.scenarios, scenario)
            k = _place(results, "setting", plan.layout.settings, setting)
            if not 0 <= replicate < plan.layout.replicates:
                raise InputError(f"replicate {replicate}: the replicates run from 0 to {plan.layout.replicates - 1}")
        again = Replay(plan.scenarios[s], plan.settings[k], int(replicate))
        task = lay_out(plan.scenarios[s].population, again.parts())
    names = {"scenario": plan.layout.scenarios[s].label, "setting": plan.layout.settings[k].label}
    return task.assign_attrs(names, replicate=again.replicate, **again.scores())


def _place(results: xr.Dataset | None, dimension: str, planned: Sequence[Entry], given: Label | None) -> int:
    """Find in the plan what the user has seen in the results, which may be older than the campaign."""
    labels, keys = [one.label for one in planned], [one.key for one in planned]
    stored = dict(zip(labels, keys, strict=True))
    if results is not None:
        stored = dict(zip(results[dimension].values.tolist(), results[f"{dimension}_key"].values.tolist(), strict=True))
    if given is None and len(stored) > 1:
        raise InputError(f"has {len(stored):,} {dimension}s, so name one, as in {dimension}={next(iter(stored))!r}")
    label = label_among(list(stored), dimension, 0 if given is None else given)
    if stored[label] not in keys:
        raise InputError(f"the {dimension} {label!r} has changed since its results; `run` brings them up to date")
    # Two populations with the same genotypes have the same keys, so the label decides between those.
    return max(range(len(planned)), key=lambda place: (keys[place] == stored[label], labels[place] == label))
