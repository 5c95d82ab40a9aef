"""LD, distances between groups, their tree and their merging."""

import subprocess
from itertools import combinations, permutations

import numpy as np
import pytest

from campaigns import mosaics, population, write_vcf
from imputesweep.experiments.populations import ld
from imputesweep.experiments.populations.groups import merge, nei_distances, neighbour_joining


@pytest.mark.needs("plink1.9")
@pytest.mark.parametrize("block", [1, 7, 60])
def test_ld_is_plinks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(ld, "row_blocks", lambda rows, _: np.split(rows, range(block, len(rows), block)))
    genotype = mosaics(samples=70, missing=0.1)
    genotype[7] = 0
    write_vcf(tmp_path / "t.vcf", genotype)
    command = "plink1.9 --vcf t.vcf --r2 square --memory 99 --threads 1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    r2 = np.ma.masked_invalid(np.loadtxt(tmp_path / "plink.ld"))
    apart = np.abs(np.subtract.outer(*[np.arange(60)] * 2))
    linkage = ld.read_linkage(population(tmp_path / "t.zarr", genotype).truth)

    lags = linkage.by_markers["apart"].astype(int).tolist()
    assert lags[:5] == [1, 2, 3, 4, 5] and lags[-1] > 50
    np.testing.assert_allclose(linkage.by_markers["r2"], [r2[apart == lag].mean() for lag in lags], rtol=1e-4)
    local = np.ma.masked_where((apart == 0) | (apart > 5), r2).mean(axis=1)
    np.testing.assert_allclose(linkage.local, local.filled(np.nan), rtol=1e-4)
    own = (apart >= 6) & (apart <= 9)  # 562 kb to 1 Mb
    assert linkage.by_distance.iloc[3].tolist() == pytest.approx(
        [1e5 * apart[own & ~r2.mask].mean(), r2[own].mean(), r2[own].count() / 2], rel=1e-4
    )


def test_neis_distance_on_paper():
    # Identities, summed over the two markers that both have: 0.5 + 0.32 between; 0.5 + 0.68 and 1 + 0.68 within.
    distances = nei_distances(np.array([[0.5, 0.2, np.nan], [1.0, 0.8, 0.3]]))
    np.testing.assert_allclose(distances, -np.log(0.82 / np.sqrt(1.18 * 1.68)) * (1 - np.eye(2)))


def test_neighbour_joining_finds_the_tree_that_made_the_distances():
    # Leaves hang from a line. The nearest two, 1 and 2, are not neighbours, which misleads plain clustering.
    along, down = np.array([0, 0, 1, 3, 3]), np.array([9, 1, 1, 8, 2])
    distances = (np.abs(along[:, None] - along) + down[:, None] + down) * (1 - np.eye(5))
    found = np.zeros((5, 5))

    def depths(branch):
        sides = [depths(child) for child in branch.children] or [{branch.leaf: 0}]
        for one, other in permutations(sides, 2):
            found[np.ix_(list(one), list(other))] = np.add.outer(list(one.values()), list(other.values()))
        return {leaf: depth + branch.length for side in sides for leaf, depth in side.items()}

    depths(neighbour_joining(distances))
    np.testing.assert_allclose(found, distances)


@pytest.mark.parametrize("seed", range(3))
def test_merging_finds_what_trying_every_split_finds(seed):
    points = np.random.default_rng(seed).random((9, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    splits = [np.isin(np.arange(9), members) for members in combinations(range(9), 4)]
    best = min(splits, key=lambda split: (distances**2)[split[:, None] == split].sum())
    assert merge(distances, 2).tolist() == (best != best[0]).tolist()
