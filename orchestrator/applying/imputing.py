"""`apply` for an imputation campaign: choosing the scenario, and making the job that `impute` makes too."""

from functools import cache

import pandas as pd

from ...experiments.applying import choice
from ...experiments.applying.herd import gather_herd, whole_population, without_pairs_of
from ...experiments.applying.methods import as_imputer
from ...experiments.applying.relatives import with_relatives
from ...storage.errors import at
from ...storage.results.reading import open_results
from .delivery import Job, carry_out
from .request import Request
from .site import Site
from .standing import Standing, sources_of


def deliver(standing: Standing, request: Request, site: Site) -> pd.DataFrame:
    """Impute the targets and write the output. Returns the table of samples."""
    campaign, truth, own = standing.campaign, standing.population.truth, standing.is_own
    targets, aligned, chips = standing.read_aligned(request.targets, site.scratch)

    likeness = choice.likeness_of(aligned, chips, targets)
    sums = cache(lambda: open_results(campaign.store, population=standing.name)["marker_sums"])
    with at(campaign.name):
        chosen = choice.nearest(standing.candidates, likeness, sums)
        choice.check_applicable(chosen)
        label = standing.label_for(chosen)
        reference = (
            whole_population(truth) if chosen.is_plain else choice.reference_of(truth, standing.design_of(chosen))
        )
    standing.describe_choice(chosen)
    if standing.setting is None:
        choice.note_differences(chosen, likeness, sums)

    if campaign.populations[standing.name].curation.pseudo_s0:
        reference = without_pairs_of(targets, truth, reference)
    herd = gather_herd(aligned, targets, chips, reference, own=own, with_panel=request.with_panel)
    herd, parentage = with_relatives(herd, aligned, request.targets.pedigree, standing.pedigree_file)
    job = Job(
        request,
        sources_of(campaign),
        aligned,
        herd,
        parentage,
        as_imputer(standing.methods[label]),
        about={"Scenario": chosen.label, "Setting": label},
        seed=campaign.options.seed,
        timeout=campaign.options.timeout,
        lift=standing.scenario is None or chosen.lifts or chosen.has_reads,
    )
    return carry_out(job, site)
