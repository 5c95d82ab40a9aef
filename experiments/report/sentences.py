"""The answer in plain sentences. Names of settings are in backticks."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...storage.messages import counted
from ..statistics.attributes import is_baseline, with_defaults
from ..statistics.racing import FIRST_LOOK, looks
from .formatting import share
from .presentation import Frame
from .standings import Standings


@dataclass(frozen=True)
class ShellLine:
    """A way to run the best setting on the user's real data."""

    about: str
    line: str


def headline(standings: Standings) -> str:
    """Name the best setting, with its error."""
    finished = standings.answer["finished"]
    if not standings.best:
        return "No setting gave a result." if finished else "No setting has a result yet."
    rank = "best" if finished else "best so far"
    return f"`{standings.best}` is {rank}: its {measured(standings)}."


def if_unfinished(scenarios: Iterable[Standings]) -> str:
    """Give the words " so far" while any of these scenarios has tasks pending."""
    return "" if all(one.answer["finished"] for one in scenarios) else " so far"


def across_scenarios(everyone: Sequence[Standings]) -> str:
    """Name the setting that serves the most scenarios, as their best or tied with that."""
    scored = [one for one in everyone if one.best]
    if not scored:
        return "No setting has a result."
    wins = Counter(one.best for one in scored)
    serves = Counter(label for one in scored for label in one.tied)
    label = max(serves, key=lambda label: (serves[label], wins[label]))
    so_far = if_unfinished(everyone)
    if serves[label] == 1 and len(wins) > 1:
        return f"Each scenario has a best setting of its own{so_far}."
    rank = "best" if wins[label] == serves[label] else "best, or tied with the best,"
    where = (
        "every scenario" if serves[label] == len(everyone) else f"{serves[label]:,} of the {len(everyone):,} scenarios"
    )
    return f"`{label}` is {rank}{so_far} in {where}."


def measured(standings: Standings, setting: str | None = None) -> str:
    """Word a setting's error and what it rests on; by default the best's."""
    setting = setting or standings.best
    row, scale = standings.table.loc[setting], standings.scale
    fresh = standings.answer["fresh_replicates"]
    if setting == standings.best and fresh > 1:
        basis = f"from {counted(fresh, 'fresh replicate')}"
    else:
        basis = f"from {counted(row['pairs'], 'replicate')}"
    if interval := scale.span(row["error_low"], row["error_high"]):
        basis = f"95% interval {interval}, {basis}"
    return f"{scale.name} is {scale.number(row['error'])}{scale.unit} ({basis})"


def details(standings: Standings) -> list[str]:
    """Say what the best setting gains, what would do as well, and what is still in doubt."""
    if not standings.best:
        return []
    return [*_gain_by_tuning(standings), *_gain_over_baseline(standings), *_ties(standings), *_doubts(standings)]


def _gain_by_tuning(standings: Standings) -> Iterator[str]:
    default = standings.answer["default"]
    algorithm = standings.table.at[standings.best, "algorithm"]
    if not default:
        yield f"`{algorithm}` with its defaults is not in the campaign, so the gain over that is unknown."
    elif default != standings.best:
        yield _gain(standings, "default", f"`{default}` with its defaults")
    elif _is_tuned(standings):
        yield f"No other setting of `{algorithm}` beats its defaults."


def _is_tuned(standings: Standings) -> bool:
    """Tell whether another setting departs from the best's defaults. A command's own parameters have none."""
    best, *others = standings.table["parameters"]
    return any(with_defaults(values, standings.attributes) == best for values in others)


def _gain_over_baseline(standings: Standings) -> Iterator[str]:
    wording, naive = standings.presentation.baseline, standings.attributes.baselines
    baseline = standings.answer["baseline"]
    if not naive or not wording.matters(standings.values):
        return
    if baseline == standings.best:
        yield wording.wins
    elif baseline in standings.table.index:
        yield _gain(standings, "baseline", wording.words.format(label=baseline))
    elif any(is_baseline(values, naive) for values in standings.table["parameters"]):
        yield "No naive baseline has a result to set it against."
    else:
        yield f"The campaign has no naive baseline, such as `{naive[0]}`, to set it against."


def _gain(standings: Standings, role: str, other: str) -> str:
    """Set the best against the setting that has this `role` in the answer. `other` is the words for that one."""
    gain, row = standings.answer[f"{role}_gain"], standings.table.loc[standings.answer[role]]
    if math.isnan(gain):
        nothing = "no result" if row["verdict"] == "failed" else "no result yet"
        return f"There is {nothing} of {other} to set it against."
    scale = standings.scale
    if gain == 0:
        return f"Its {scale.noun} is the same as that of {other}."
    doubt = "" if row["difference_low"] > 0 or row["difference_high"] < 0 else ", which may be chance"
    if scale.higher_is_better:  # a share of a score that may be near zero says little
        lead = scale.number(abs(row["difference"])) + (" points" if scale.unit else "")
        return f"Its {scale.name} is {lead} {'higher' if gain > 0 else 'lower'} than that of {other}{doubt}."
    return f"Its error is {share(abs(gain))} {'lower' if gain > 0 else 'higher'} than that of {other}{doubt}."


def _ties(standings: Standings) -> Iterator[str]:
    table, cheapest = standings.table, standings.answer["cheapest"]
    tied = table.index[table["verdict"] == "tied"]
    if not len(tied):
        return
    who = f"`{tied[0]}` is" if len(tied) == 1 else f"{len(tied):,} settings are"
    of_what = " of what it lacks of 1" if standings.attributes.perfect else ""
    are_tied = f"{who} tied with it (within {share(standings.tolerance)}{of_what})"
    if cheapest == standings.best:
        yield f"{are_tied}, with no saving of CPU time to speak of."
    else:
        cost = share(table["cpu_seconds"][cheapest] / table["cpu_seconds"][standings.best])
        which = " and" if len(tied) == 1 else f"; the cheapest, `{cheapest}`,"
        yield f"{are_tied}{which} takes {cost} of its CPU time."


def _doubts(standings: Standings) -> Iterator[str]:
    table = standings.table
    others = table.iloc[1:]
    unclear = table[table["verdict"] == "unclear"]
    if standings.lacks_intervals:
        yield no_intervals(standings)
    elif len(unclear):
        yield _what_would_tell(standings, unclear)
    elif len(others) and (others["verdict"] == "worse").all():
        yield "Every other setting is clearly worse."

    better_but_failed = table[(table["verdict"] == "failed") & (table["difference"] < 0)]
    for label, row in better_but_failed.head(1).iterrows():
        yield f"`{label}` did better where it ran, but cannot win: it failed on {counted(row['misses'], 'replicate')}."
    if failures := table.at[standings.best, "failures"]:
        yield f"The best setting itself failed on {counted(failures, 'replicate')}."


def no_intervals(standings: Standings) -> str:
    """Say why results that were stored without shifts have no intervals, and what to do."""
    sampled = standings.presentation.coverage.sampled
    return f"These results do not measure the sampling of {sampled}, so they have no intervals; run the campaign again."


def _race_stopped_early(standings: Standings, unclear: Frame) -> bool:
    """Tell whether a race ended below its ceiling, so that a higher one would add nothing."""
    about = standings.attributes
    is_over = about.race and standings.answer["fresh_replicates"] > 0 and len(about.shape) > 0
    return is_over and unclear["pairs"].max() < looks(about.shape[-1])[-1]


def _what_would_tell(standings: Standings, unclear: Frame) -> str:
    """Say what it takes to tell the `unclear` rows of the table from the best."""
    who = f"`{unclear.index[0]}`"
    if len(unclear) > 1:
        who += f" and {counted(len(unclear) - 1, 'other setting')}"
    if not standings.needs_shifts and _race_stopped_early(standings, unclear):
        return (
            f"The race stopped without telling {who} from it, since no setting could beat it by over "
            f"{share(standings.attributes.tolerance)}. With a lower `tolerance` it goes on."
        )
    if not standings.needs_shifts:
        return f"More replicates are needed to tell {who} from it."
    sampled = standings.presentation.coverage.sampled
    if unclear["pairs"].min() < FIRST_LOOK:
        return f"More replicates are needed to tell {who} from it, and perhaps more {sampled}."
    return (
        f"These {sampled} cannot tell {who} from it. "
        f"That takes more {sampled}: replicates only reshuffle the same ones."
    )
