"""The answer in plain sentences. Names of settings are in backticks."""

import math
from collections.abc import Iterator

from ...storage.messages import counted
from ..statistics.racing import FIRST_LOOK
from .numbers import share
from .standings import Frame, Standings


def headline(standings: Standings) -> str:
    answer = standings.answer
    if not standings.best:
        return "No setting gave a result." if answer["finished"] else "No setting has a result yet."
    return f"`{standings.best}` is best{'' if answer['finished'] else ' so far'}: its {measured(standings)}."


def measured(standings: Standings, setting: str | None = None) -> str:
    """Words for a setting's error and what it rests on; by default for the best's."""
    setting = setting or standings.best
    row, scale = standings.table.loc[setting], standings.scale
    fresh = standings.answer["fresh_replicates"]
    if setting == standings.best and fresh > 1:
        basis = f"from {counted(fresh, 'fresh replicate')}"
    else:
        basis = f"from {counted(row['pairs'], 'replicate')}"
    if interval := scale.span(row["error_low"], row["error_high"]):
        basis = f"95% interval {interval}, {basis}"
    return f"{scale.name} is {scale.number(row['error'])}{scale.sign} ({basis})"


def details(standings: Standings) -> list[str]:
    """What the best setting gains, what would do as well, and what is still in doubt."""
    return (
        [*_gain_by_tuning(standings), *_gain_over_baseline(standings), *_ties(standings), *_doubts(standings)]
        if standings.best
        else []
    )


def _gain_by_tuning(standings: Standings) -> Iterator[str]:
    default = standings.answer["default"]
    algorithm = standings.table.at[standings.best, "algorithm"]
    if not default:
        yield f"`{algorithm}` with its defaults is not in the campaign, so the gain over that is unknown."
    elif default != standings.best:
        yield _gain(standings, "default", f"`{default}` with its defaults")
    elif (standings.table["algorithm"] == algorithm).sum() > 1:
        yield f"No other setting of `{algorithm}` beats its defaults."


def _gain_over_baseline(standings: Standings) -> Iterator[str]:
    baseline = standings.answer["baseline"]
    if standings.study == "prediction":
        if standings.has_chip and baseline == standings.best:
            yield "It trains on the chip's markers alone: no imputer that was tried did better."
        elif standings.has_chip and baseline:
            yield _gain(standings, "baseline", f"training on the chip's markers alone, `{baseline}`")
    elif baseline == standings.best:
        yield "It is a naive baseline: nothing else that was tried does better."
    elif baseline:
        yield _gain(standings, "baseline", f"the naive `{baseline}`")
    elif standings.table["algorithm"].isin(standings.baselines).any():
        yield "No naive baseline has a result to set it against."
    elif standings.baselines:
        yield f"The campaign has no naive baseline, such as `{standings.baselines[0]}`, to set it against."


def _gain(standings: Standings, name: str, other: str) -> str:
    gain, row = standings.answer[f"{name}_gain"], standings.table.loc[standings.answer[name]]
    if math.isnan(gain):
        return f"There is no result {'' if row['verdict'] == 'failed' else 'yet '}of {other} to set it against."
    scale = standings.scale
    if gain == 0:
        return f"Its {scale.noun} is the same as that of {other}."
    doubt = "" if row["difference_low"] > 0 or row["difference_high"] < 0 else ", which may be chance"
    if scale.higher_is_better:  # a share of a score that may be near zero says little
        lead = f"{scale.number(abs(row['difference']))}{' points' if scale.sign else ''}"
        return f"Its {scale.name} is {lead} {'higher' if gain > 0 else 'lower'} than that of {other}{doubt}."
    return f"Its error is {share(abs(gain))} {'lower' if gain > 0 else 'higher'} than that of {other}{doubt}."


def _ties(standings: Standings) -> Iterator[str]:
    table, cheapest = standings.table, standings.answer["cheapest"]
    tied = table.index[table["verdict"] == "tied"]
    within = f"tied with it (within {share(standings.tolerance)})"
    if len(tied):
        who = f"`{tied[0]}` is" if len(tied) == 1 else f"{len(tied):,} settings are"
        if cheapest == standings.best:
            yield f"{who} {within}, but no cheaper to speak of."
        else:
            cost = share(table["cpu_seconds"][cheapest] / table["cpu_seconds"][standings.best])
            which = " and" if len(tied) == 1 else f"; the cheapest, `{cheapest}`,"
            yield f"{who} {within}{which} takes {cost} of its CPU time."


def _doubts(standings: Standings) -> Iterator[str]:
    table = standings.table
    others = table.iloc[1:]
    unclear = table[table["verdict"] == "unclear"]
    if len(unclear):
        yield _what_would_tell(standings, unclear)
    elif len(others) and (others["verdict"] == "worse").all():
        yield "Every other setting is clearly worse."
    for label, row in table[(table["verdict"] == "failed") & (table["difference"] < 0)].head(1).iterrows():
        yield f"`{label}` did better where it ran, but cannot win: it failed on {counted(row['misses'], 'replicate')}."
    if failures := table["failures"].iloc[0]:
        yield f"The best setting itself failed on {counted(failures, 'replicate')}."


def _what_would_tell(standings: Standings, unclear: Frame) -> str:
    """What it takes to tell the `unclear` rows of the table from the best."""
    first = f"`{unclear.index[0]}`"
    who = first if len(unclear) == 1 else f"{first} and {counted(len(unclear) - 1, 'other setting')}"
    if standings.study != "prediction":
        return f"More replicates are needed to tell {who} from it."
    if unclear["pairs"].min() < FIRST_LOOK:
        return f"More replicates are needed to tell {who} from it, and perhaps more lines."
    if unclear["difference_low"].isna().all():
        return "These results do not measure the sampling of lines, so they have no intervals; run the campaign again."
    return f"These lines cannot tell {who} from it. That takes more lines: replicates only reshuffle the same ones."
