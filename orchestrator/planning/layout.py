"""The layout of the results store that a plan needs: its axes, its variables and its attributes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version

from ...experiments.contract.parameters import Parameters
from ...experiments.contract.population import Population
from ...experiments.statistics.attributes import Attributes, Use, program_of
from ...experiments.statistics.screening import Search
from ...experiments.statistics.shifts import without_shifts
from ...storage.results.layout import Layout, Variable, with_distinct_labels
from ..campaign.model import Campaign, Simulated
from .labels import plain_values, with_short_names
from .populations import named_chromosomes
from .scenarios import PlannedScenario, PlannedSetting

_MOST_NOTES = 20
_COSTS = {
    "cpu_seconds": Variable("CPU time of the algorithm, child processes included, compilation excluded", "s"),
    "preparation_seconds": Variable("CPU time of the preparation, which the settings of a replicate share", "s"),
}


def layout_of(
    campaign: Campaign,
    populations: Mapping[str, Population],
    scenarios: Sequence[PlannedScenario],
    settings: Sequence[PlannedSetting],
    *,
    waiting: bool,
    searches: Sequence[Search],
    proposed: Sequence[str],
) -> Layout:
    """Lay out the store. `waiting` says that further scenarios will follow from the results of these.

    `proposed` are the keys of the settings that only the `searches` ask for.
    """
    study, options = campaign.study, campaign.options
    methods = [one.setting.method for one in settings]
    chosen = {
        f"chosen_{name}": Variable(f'the value chosen for {name} = "auto", averaged over chromosomes or folds', "1")
        for method in methods
        for name in method.algorithm.reported
    }
    # Each version of a program has defaults of its own.
    programs = {program_of(one.entry.values): one.setting.method for one in settings}
    defaults = {name: plain_values(method.defaults(), campaign.home) for name, method in programs.items()}
    maps = {}
    if any(method.algorithm.command for method in methods):  # only command lines need them
        maps = {one.scenario.key: one.situation.map for one in scenarios if one.situation.map}
    uses = {
        name: Use(named_chromosomes(campaign.populations[name]), population.truth.repeat_rule)
        for name, population in populations.items()
    }
    recipes = {
        name: {"simulate": given.recipe, **given.parameters.model_dump()}
        for name, given in campaign.populations.items()
        if isinstance(given, Simulated) and name in populations and populations[name].afresh
    }
    variables = {**study.scores, **_COSTS, **chosen}
    attributes = Attributes(
        study=study.name,
        objective=options.objective,
        higher_is_better=study.objectives[options.objective] != "lower",
        objectives=study.objectives,
        scores=without_shifts(variables),
        baselines=study.baselines,
        seed=options.seed,
        race=options.race,
        tolerance=options.tolerance,
        waiting=waiting,
        campaign=campaign.text,
        defaults=defaults,
        versions=_versions(settings),
        maps=maps,
        uses=uses,
        recipes=recipes,
        notes=list(dict.fromkeys(text for one in scenarios for text in one.notes))[:_MOST_NOTES],
        prices=campaign.prices.model_dump(exclude_defaults=True) if campaign.prices else {},
        searches=searches,
        proposed=proposed,
    )
    return Layout(
        scenarios=with_distinct_labels(with_short_names(scenarios)),
        settings=with_distinct_labels([one.entry for one in settings]),
        replicates=options.replicates,
        variables=variables,
        descriptions=_descriptions(campaign, scenarios, settings),
        truths={name: population.truth for name, population in populations.items() if not population.afresh},
        counts=study.counts,
        bins=study.bins,
        attributes=attributes.stored(),
    )


def _versions(settings: Sequence[PlannedSetting]) -> dict[str, str]:
    """Name the versions of imputesweep and of each program that the settings or their preparations run."""
    methods = [one.setting.method for one in settings]
    preparations = {prepared.key: prepared.method for one in settings if (prepared := one.setting.preparation)}
    versions: dict[str, list[str]] = defaultdict(list, imputesweep=[version("imputesweep")])
    for method in [*methods, *preparations.values()]:
        program = method.program()
        if program and program.version and program.version not in versions[method.name]:
            versions[method.name].append(program.version)
    return {name: " and ".join(own) for name, own in versions.items()}


def _descriptions(
    campaign: Campaign, scenarios: Sequence[PlannedScenario], settings: Sequence[PlannedSetting]
) -> dict[str, str]:
    """Describe each coordinate. Algorithms share one such as `ne`, but may mean different things by it."""
    owners: dict[str, type[Parameters]] = {}
    for one in scenarios:
        owners[one.scenario.mask] = campaign.study.masks[one.scenario.mask].parameters
    for one in settings:
        owners[one.setting.method.name] = one.setting.method.algorithm.parameters
    meanings: dict[str, dict[str, str]] = defaultdict(dict)
    for owner, parameters in owners.items():
        for name, field in parameters.model_fields.items():
            meanings[name][owner] = field.description or name

    descriptions = {name: name for one in [*scenarios, *settings] for name in one.entry.values}
    descriptions["version"] = "version of the algorithm's program"
    for name, by_owner in meanings.items():
        if len(set(by_owner.values())) == 1:
            descriptions[name] = min(by_owner.values())
        else:
            descriptions[name] = "\n".join(f"{owner}: {text}" for owner, text in by_owner.items())
    return descriptions
