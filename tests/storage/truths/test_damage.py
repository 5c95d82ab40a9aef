import shutil

import numpy as np
import pytest

from campaigns import genotypes_of, mosaics, write_campaign
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning import populations
from imputesweep.storage.dimensions import arrays_of
from imputesweep.storage.errors import DamageError, InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import text
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.rows import read_rows
from imputesweep.storage.truths.store import check_whole
from imputesweep.storage.truths.truth import open_truth, read_array, read_truth
from imputesweep.storage.truths.writer import write_truth
from plans import plan_of
from released import unpack_released
from support import heard

EVERYTHING = genotypes_of(
    mosaics(samples=3, markers=4),
    call_AD=np.ones((4, 3, 2), np.int16),
    sex=np.int8([1, 2, -1]),
    parent_id=text([("", ""), ("", ""), ("s0", "s1")]),
    chip_id=text(["dense"]),
    chip_index=np.zeros(3, np.int32),
    chip_typed=np.ones((4, 1), bool),
)


@pytest.fixture
def truth(tmp_path):
    return write_truth(tmp_path / "t.zarr", [EVERYTHING], origin="test", sample_info={"breed": list("abc")})


def flipped(content, bit):
    return (int.from_bytes(content, "little") ^ (1 << bit)).to_bytes(len(content), "little")


def test_a_deleted_chunk_and_a_flipped_bit_in_each_array_are_named(truth, tmp_path):
    lazy, rng = open_truth(truth.path), np.random.default_rng(0)
    chunks = sorted(truth.path.glob("*/c.*"))
    assert {chunk.parent.name for chunk in chunks} == set(lazy.variables) > {"region_index", "call_AD", "sample_breed"}
    for chunk in chunks:
        name, content = chunk.parent.name, chunk.read_bytes()
        readers = [
            lambda name=name: read_array(truth, name),
            lambda name=name: lazy[name].values,
            lambda: import_truth(Source(path=truth.path), tmp_path / "again.zarr"),
        ]
        if name in arrays_of(EVERYTHING):
            readers.append(truth.read)
        for harm in ("corrupt", "missing"):
            if harm == "missing":
                chunk.unlink()
            else:
                chunk.write_bytes(flipped(content, int(rng.integers(8 * len(content)))))
            for read in readers:
                with pytest.raises(DamageError, match=rf"t\.zarr: is damaged: a chunk of {name} is {harm}"):
                    read()
        chunk.write_bytes(content)


def test_damaged_metadata_is_named(truth, tmp_path):
    root = truth.path / "zarr.json"
    content = root.read_bytes()
    words = [b'imputesweep":', b"format_version", truth.digest.encode(), b"consolidated_metadata", b"int8", b"shape"]
    places = [content.index(word) for word in words] + [content.index(b'"format_version": 2') + 18]
    for damaged in [b"", content[:100], *(flipped(content, 8 * place + 1) for place in places), None]:
        root.unlink()
        if damaged is not None:
            root.write_bytes(damaged)
        for read in (read_truth, open_truth, lambda path: import_truth(Source(path=path), tmp_path / "again.zarr")):
            with pytest.raises(DamageError, match=r"t\.zarr: is damaged: its metadata"):
                read(truth.path)

    root.write_bytes(content)
    own = truth.path / "variant_cm" / "zarr.json"
    own.write_text(own.read_text().replace("float64", "float32"))
    with pytest.raises(DamageError, match="the metadata of variant_cm"):
        check_whole(truth.path)


def test_a_campaign_makes_its_damaged_truth_again(tmp_path):
    campaign, store = write_campaign(tmp_path), tmp_path / "trial.out/truths/herd.zarr"
    key = plan_of(campaign).scenarios[0].key
    chunk = store / "call_genotype_phased/c.0.0"
    for harm in (lambda: chunk.write_bytes(flipped(chunk.read_bytes(), 200)), (store / "zarr.json").unlink):
        harm()
        with heard() as told:
            assert plan_of(campaign).scenarios[0].key == key
        assert "is damaged, so it is made again" in "\n".join(told)
        check_whole(store)


def files_of(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_format_1_is_read_whole_and_left_as_it_is(tmp_path):
    store = unpack_released(tmp_path) / "imputation.out/truths/herd.zarr"
    before, old = files_of(store), read_truth(store)
    expected = np.vstack([mosaics(seed, markers=40) for seed in (1, 2)])
    assert (old.format_version, old.haploid) == (1, False)
    assert (calls_by_rows(old) == expected[:, 3:9]).all()
    assert (open_truth(store)["call_genotype"].values == expected).all()
    assert import_truth(Source(path=store), tmp_path / "new.zarr").truth.digest == old.digest
    assert files_of(store) == before

    new = plan_of(tmp_path / "imputation.toml").scenarios[0].population.truth
    assert (new.path, new.format_version, new.digest) == (store, 2, old.digest)


def calls_by_rows(truth):
    runs = [(name, np.arange(rows.stop - rows.start)) for name, rows in truth.chromosomes.items()]
    return np.vstack([read_rows(truth, name, rows).call_genotype[:, 3:9] for name, rows in runs])


def test_a_simulated_truth_of_format_1_is_copied_and_not_drawn_again(tmp_path, monkeypatch):
    """Another msprime may draw other genotypes. Here the released store stands for those that the old one drew."""
    released = unpack_released(tmp_path / "released") / "imputation.out/truths/herd.zarr"
    store = shutil.copytree(released, tmp_path / "c.out/truths/herd.zarr")
    old = read_truth(store)
    monkeypatch.setattr(populations, "_origin", lambda given: old.origin)
    (tmp_path / "c.toml").write_text(
        '[populations.herd]\nsimulate = "livestock"\n[[scenarios]]\nmask = "random"\n[[settings]]\nalgorithm = "mean"\n'
    )
    new = populations.load_populations(read_campaign(tmp_path / "c.toml"))["herd"].truth
    assert (new.format_version, new.digest, new.samples) == (2, old.digest, old.samples)

    with pytest.raises(InputError, match="not those that were stored"):
        write_truth(store, [EVERYTHING], origin=old.origin, digest=old.digest)
    assert read_truth(store).digest == old.digest
