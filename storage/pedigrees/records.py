"""A pedigree by names, as users write it and as a truth store keeps it."""

from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np

from ..genotypes import Genotypes, text

Records = Mapping[str, tuple[str, str]]  # each individual's sire and dam, with "" for one that is unknown

NO_PARENTS = "", ""
MOST_UNTYPED = 3  # generations of crossing between a sample and an ancestor. Little is inherited in one piece over more


def records_of(samples: Genotypes) -> dict[str, tuple[str, str]]:
    """List the parents that are known of some samples and of their ancestors."""
    records = {}
    for names, parents in (samples.ancestor_id, samples.ancestor_parent_id), (samples.sample_id, samples.parent_id):
        if names is not None and parents is not None:
            records |= {name: (sire, dam) for name, (sire, dam) in zip(names, parents.tolist(), strict=True)}
    return {name: parents for name, parents in records.items() if any(parents)}


def pedigree_arrays(records: Records, samples: Iterable[str]) -> dict[str, np.ndarray | None]:
    """Make the arrays in which `Genotypes` holds the parents of these samples, and of their untyped ancestors."""
    samples = list(samples)
    ancestors = [name for name in with_ancestors(records, samples)[len(samples) :] if name in records]
    return {
        "parent_id": text([records.get(name, NO_PARENTS) for name in samples]),
        "ancestor_id": text(ancestors) if ancestors else None,
        "ancestor_parent_id": text([records[name] for name in ancestors]) if ancestors else None,
    }


def with_ancestors(records: Records, samples: list[str]) -> list[str]:
    """List the samples, and after them their ancestors up to MOST_UNTYPED crosses back. A selfing is no cross.

    >>> with_ancestors({"e": ("d", "d"), "d": ("c", ""), "c": ("b", ""), "b": ("a", ""), "a": ("z", "")}, ["e"])
    ['e', 'd', 'c', 'b', 'a']
    """
    crosses = dict.fromkeys(samples, 0)
    waiting = deque(samples)
    while waiting:
        name = waiting.popleft()
        sire, dam = records.get(name, NO_PARENTS)
        further = crosses[name] + (sire != dam)
        for parent in filter(None, (sire, dam)):
            if further < crosses.get(parent, MOST_UNTYPED + 1):
                crosses[parent] = further
                waiting.append(parent)
    return list(crosses)


def find_loops(records: Records) -> list[list[str]]:
    """Find the sets of individuals that are their own ancestors.

    >>> find_loops({"a": ("b", ""), "b": ("a", "c"), "c": ("", "c"), "d": ("a", "a")})
    [['a', 'b'], ['c']]
    """
    from scipy.sparse import coo_array, csgraph  # slow to import, and most populations have no pedigree

    number = {name: index for index, name in enumerate(records)}
    links = [(number[name], number[parent]) for name in records for parent in records[name] if parent in number]
    if not links:
        return []
    offspring, parent = np.array(links).T
    graph = coo_array((np.ones(len(links)), (offspring, parent)), shape=(len(number), len(number)))
    _, component = csgraph.connected_components(graph, connection="strong")
    names, loops = list(records), {}
    for index in np.unique(offspring[component[offspring] == component[parent]]).tolist():
        loops.setdefault(component[index], []).append(names[index])
    return list(loops.values())


def without_loops(records: Records) -> Records:
    """Take away the links that make anyone its own ancestor."""
    kept = dict(records)
    for loop in map(set, find_loops(records)):
        for name in loop:
            sire, dam = ("" if parent in loop else parent for parent in records[name])
            kept[name] = sire, dam
    return kept
