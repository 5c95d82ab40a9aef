"""`apply` for a prediction campaign: predicted values of new candidates, and the markers' effects."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

import pandas as pd

from ...experiments.applying import choice
from ...experiments.applying.choice import Candidate
from ...experiments.applying.herd import gather_herd, whole_population
from ...experiments.applying.predicted_tables import effect_table, value_table
from ...experiments.applying.predicting import (
    GAPPY,
    Course,
    Lot,
    Predicting,
    check_imputer,
    plan_lots,
    usual_chip_size,
    whole_chromosomes,
)
from ...experiments.applying.relatives import with_relatives
from ...experiments.studies.prediction.masks import FoldsDesign
from ...storage.disk.outputs import writing
from ...storage.disk.pickles import save
from ...storage.disk.together import replacing
from ...storage.errors import InputError, at
from ...storage.formats.source import Source
from ...storage.messages import counted, listed, log, note, some
from ...storage.tables.spreadsheet import to_csv
from ..planning.keys import setting_key
from ..worker.predicting import PredictingOrder, predict_saved
from .request import Request
from .site import Saved, Site, on_workers
from .standing import Standing

UNLIKE = 1.25  # a chip that is off by this factor has another ability than the scenario's
_OF_THE_MODEL = ("trait", "covariates")  # the parameters of a scenario that decide what is predicted


def check(request: Request, inputs: Sequence[Source], *further: Path) -> None:
    """Refuse the options that only imputing has, and files that cannot or must not be written."""
    request.refuse_imputing_options("prediction")
    if request.out_format is not None:
        raise InputError("--out-format: is for genotypes, and a prediction campaign delivers a CSV of values")
    if request.out.suffix.lower() != ".csv":
        raise InputError(f"--out {request.out}: a prediction campaign delivers a table; end the name in .csv")
    request.check_new(_tables(request), inputs, *further)


def deliver(standing: Standing, request: Request, site: Site) -> pd.DataFrame:
    """Predict the targets, and write their values and the model's effects. Returns the table of values."""
    campaign, population, own = standing.campaign, standing.population, standing.is_own
    phenotypes = [one.phenotypes.phenotypes for one in standing.populations.values() if one.phenotypes]
    check(request, [], *phenotypes)
    with at(campaign.name):
        scenarios = _applicable(standing.candidates)
    targets, aligned, chips = standing.read_aligned(request.targets, site.scratch)
    herd = gather_herd(aligned, targets, chips, whole_population(population.truth), own=own, with_panel=False)
    herd, _ = with_relatives(herd, aligned, request.targets.pedigree, standing.pedigree_file)

    parts = whole_chromosomes(aligned, population)
    with at(campaign.name):
        chosen = _nearest(standing, scenarios, usual_chip_size(herd, parts), targets.missing)
        label, design = standing.label_for(chosen), standing.design_of(chosen)
    assert isinstance(design, FoldsDesign)
    method = cast(Predicting, standing.methods[label])
    request.refuse_unused_pedigree(label, method)
    course = Course(herd, population, design, parts, campaign.options.seed)
    with at(request.targets.name):
        lots = plan_lots(course)
        if any(lot.is_imputed for lot in lots) or (targets.missing > GAPPY[0] and not own):
            check_imputer(course, method)
    order = PredictingOrder(course, method, setting_key(method), campaign.options.timeout)
    standing.describe_choice(chosen)
    standing.describe_score(chosen, label)
    _note_differences(course, lots, method, standing.mean_of("markers_typed", chosen))

    saved = [
        Saved(save(lot, site.scratch / f"{number}.pickle"), herd.chips.names[lot.chip], number, len(lot.samples))
        for number, lot in enumerate(lots)
    ]
    with site.connect() as cluster:
        calls = [partial(predict_saved, order, one.path) for one in saved]
        found = on_workers(calls, saved, cluster, site, order.timeout, done="predicted", nouns=("chip", "lot"))

    values, effects = value_table(course, lots, found), effect_table(course, lots, found)
    check(request, [])  # again, as hours may have passed
    paths = _tables(request)
    with writing(request.out), replacing(request.out.parent, [path.name for path in paths]) as draft:
        for path, table in zip(paths, (values, effects), strict=True):
            (draft / path.name).write_text(to_csv(table), encoding="utf-8")
    log.info(f"Wrote {listed(paths)}.")
    return values


def _tables(request: Request) -> list[Path]:
    return [request.out, request.beside(".effects.csv")]


def _applicable(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep the scenarios with real phenotypes. They must all predict the same."""
    real = [one for one in candidates if not one.values["shuffle"]]
    if not real:
        raise InputError("shuffle = true gives each line another's phenotypes, so its model must not be applied")
    others = real[0].values.keys() - set(_OF_THE_MODEL)
    choice.check_alike(real, others, "the scenarios have different traits or covariates;")
    return real


def _nearest(standing: Standing, scenarios: Sequence[Candidate], chip_size: int, missing: float) -> Candidate:
    """Choose the scenario nearest in its chip, then with the hardest folds, and then with the largest panel."""

    def rank(one: Candidate) -> tuple[float, ...]:
        values = one.values
        off_by = choice.factor_between(standing.mean_of("markers_typed", one), chip_size)
        ease = (not values.get("forward")) + (not values.get("fold_by"))
        rate = abs((values["rate"] or 0) - missing)
        return not one.best, round(off_by, 6), ease, rate, -(values["panel_size"] or math.inf)

    return min(scenarios, key=rank)


def _note_differences(course: Course, lots: Sequence[Lot], method: Predicting, usual_size: float) -> None:
    """Say what is imputed, and where the ability describes another chip than the candidates'."""
    imputer = method.preparation()
    assert imputer is not None
    for lot in {lot.chip: lot for lot in lots if not lot.trains}.values():
        size, name = int(lot.typed.sum()), course.herd.chips.names[lot.chip]
        if size < len(lot.typed):
            how = "the model uses those alone" if imputer.name == "none" else f"{imputer.name} imputes the others"
            log.info(f"The chip {name!r} has {size:,} of the {counted(len(lot.typed), 'marker')}; {how}.")
        if math.isfinite(usual_size) and choice.factor_between(size, usual_size) > UNLIKE:
            log.warning(
                f"That ability was found with {usual_size:,.0f} markers, and the chip {name!r} has {size:,}. "
                "A scenario with `markers` set to the chip's list measures its own."
            )
    if unused := [name for name in course.herd.truth.chromosomes if name not in course.population.chromosomes]:
        note(f"the model leaves out {counted(len(unused), 'chromosome')}, as the campaign does: {some(unused)}.")
    if course.herd.targets.reads_path:
        log.warning("The targets' calls rest on few reads, and are taken as sure; `imputesweep impute` weighs reads.")
