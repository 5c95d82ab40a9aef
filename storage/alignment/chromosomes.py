"""Finding the population's name for each of the targets' chromosomes."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..genotypes import UNPLACED, Genotypes
from ..metadata.genetic_maps import bare_name

# By bare name. PLINK puts the pseudoautosomal markers of X on XY, or on PAR1 and PAR2.
LETTERED = {"x": "x", "xy": "x", "par1": "x", "par2": "x", "y": "y", "z": "z", "w": "w", "m": "mt", "mt": "mt"}
FEWEST_SITES = 3
LEAST_SHARE = 0.2  # of the shorter chromosome's markers, which no chance gives even among a sequence's variants

Fit = Callable[[int, int], bool]  # whether the alleles in a row of the targets fit those in one of the population


def match_chromosomes(targets: Genotypes, population: Genotypes, fit: Fit) -> tuple[NDArray, dict[str, str]]:
    """Give each marker's chromosome as the population names it, and the names that change.

    A name may be spelled otherwise, as "chr1" for "1". A number is X, Y and so on only where the markers show it, since
    PLINK numbers those after the autosomes, of which each species has its own count.
    """
    theirs, ours = (Counter(markers.variant_chromosome[markers.placed].tolist()) for markers in (targets, population))
    alike = defaultdict(list)
    for name in ours:
        alike[bare_name(name)].append(name)
    renamed = {name: found[0] for name in theirs if name not in ours and len(found := alike[bare_name(name)]) == 1}

    at_partners = {}
    for name, others in _possible_partners(list(theirs), list(ours)).items():
        shown = {}
        for other in others:
            rows, named = _shared_sites(targets, name, population, other, fit)
            by_position = len(rows) >= max(FEWEST_SITES, LEAST_SHARE * min(theirs[name], ours[other]))
            if named or (by_position and (is_lettered(name) or is_lettered(other))):
                shown[other] = rows
        if shown and name not in ours and name not in renamed:
            renamed[name] = max(shown, key=lambda other: len(shown[other]))
        at_partners |= {row: other for other, rows in shown.items() for row in rows}

    chromosome = targets.variant_chromosome.copy()
    chromosome[:] = [at_partners.get(row) or renamed.get(name, name) for row, name in enumerate(chromosome.tolist())]
    chromosome[~targets.placed] = UNPLACED
    return chromosome, renamed


def is_lettered(chromosome: str) -> bool:
    """Tell whether this is a name for which PLINK has a number."""
    return bare_name(chromosome) in LETTERED


def _possible_partners(theirs: list[str], ours: list[str]) -> dict[str, list[str]]:
    """List for each of the targets' chromosomes those of another name that may hold its markers."""
    their_names, our_names = ({bare_name(name) for name in names} for names in (theirs, ours))
    last_shared = max((int(name) for name in their_names & our_names if name.isdecimal()), default=0)

    def past_autosomes(names: list[str]) -> dict[str, str]:
        bare = {name: bare_name(name) for name in names}
        return {
            name: own for name, own in bare.items() if own in LETTERED or (_is_code(own) and int(own) >= last_shared)
        }

    def may_be_one(their: str, our: str) -> bool:
        if their == our:
            return False
        if their in LETTERED and our in LETTERED:
            return LETTERED[their] == LETTERED[our] and not (their in our_names and our in their_names)
        if their in LETTERED or our in LETTERED:
            return our not in their_names if their in LETTERED else their not in our_names
        is_x_and_xy = last_shared > 0 and abs(int(their) - int(our)) == 2  # Y is between them
        return is_x_and_xy and (their not in our_names or our not in their_names)

    our_last = past_autosomes(ours)
    return {
        name: [other for other, our in our_last.items() if may_be_one(their, our)]
        for name, their in past_autosomes(theirs).items()
    }


def _is_code(name: str) -> bool:
    """Tell whether PLINK may mean a lettered chromosome by this name. It takes up to 95 autosomes."""
    return name.isdecimal() and len(name) <= 2


def _shared_sites(targets: Genotypes, name: str, population: Genotypes, other: str, fit: Fit) -> tuple[list[int], bool]:
    """Find the markers of one chromosome whose position and alleles another has, and whether a name agrees too."""
    theirs, ours = (
        np.flatnonzero(markers.variant_chromosome == own) for markers, own in ((targets, name), (population, other))
    )
    _, first, second = np.intersect1d(
        targets.variant_position[theirs], population.variant_position[ours], return_indices=True
    )
    pairs = [pair for pair in zip(theirs[first].tolist(), ours[second].tolist(), strict=True) if fit(*pair)]
    named = any(targets.variant_id[row] == population.variant_id[partner] != "" for row, partner in pairs)
    positions = targets.variant_position[[row for row, _ in pairs]]
    return theirs[np.isin(targets.variant_position[theirs], positions)].tolist(), named
