"""Which of Beagle's parameters can have no effect in a scenario."""

from ...contract.situation import Situation
from .parameters import Beagle, values_of
from .program import find
from .windows import DEFAULT_WINDOW

_FOR_UNTYPED = ("imp_states", "imp_segment", "imp_step", "imp_nsteps", "cluster", "impute_its")


def idle_parameters(parameters: Beagle, situation: Situation) -> dict[str, str]:
    """Name the parameters that it is vain to sweep in this situation, each with the reason."""
    version = find(parameters).version
    values = values_of(parameters, version)
    idle = {}
    if "panel" not in situation.provides:
        names = [*_FOR_UNTYPED, "err"] if version >= "5.4" else _FOR_UNTYPED
        idle = dict.fromkeys(names, "it acts only on markers that a chip lacks")
        if values.get("em"):
            idle["ne"] = "with em = true, Beagle estimates its own in this scenario; set em = false"
    if "reads" not in situation.provides:
        idle["gl"] = "there are no reads"
    if not situation.prepared:
        idle["phaser"] = "there is no panel that needs phasing"
    if version != "3.3" and situation.map:
        longest, unit = (situation.map.most_markers, "markers") if version < "5" else (situation.map.longest_cm, "cM")
        window = DEFAULT_WINDOW if values["window"] == "auto" else values["window"]
        if longest < window:
            why = f"one window holds the longest chromosome ({longest:,.6g} {unit})"
            idle |= {"overlap": why, "window": f"at several of its values, {why}"}
    return idle
