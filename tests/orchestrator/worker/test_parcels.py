"""What many calls share travels once."""

import pickle
from dataclasses import replace

import pytest

from campaigns import ARRAY, NAIVE, write_campaign
from imputesweep import InputError
from imputesweep.orchestrator.running.sweep import make_batch
from imputesweep.orchestrator.worker.parcels import Packer, unpack
from imputesweep.orchestrator.worker.replies import NodeError
from imputesweep.storage.results.layout import Cell
from plans import plan_of


def test_a_batch_names_its_population_and_its_map_and_a_worker_reads_them_once(tmp_path):
    plan = plan_of(write_campaign(tmp_path, ARRAY + NAIVE))
    (planned,), (scenario,) = plan.planned_scenarios, plan.scenarios
    placing = replace(scenario.design.placing, cm=bytes(8_000_000))
    scenario = replace(scenario, design=replace(scenario.design, placing=placing))
    plan = replace(plan, planned_scenarios=[replace(planned, scenario=scenario)])
    (folder := tmp_path / "parcels").mkdir()
    packer = Packer(folder)
    first, second = (packer.pack(make_batch(plan, [Cell(0, 0, replicate)])) for replicate in range(2))
    assert len(second) < 3000
    assert len(list(folder.iterdir())) == 2

    received = unpack(first).scenarios[0]
    assert received.design == plan.scenarios[0].design
    for parcel in folder.iterdir():
        parcel.unlink()
    assert unpack(second).scenarios[0].population is received.population


def test_a_parcel_that_was_changed_or_cannot_be_seen_is_never_loaded(tmp_path):
    packed = Packer(tmp_path).pack(b"x" * 100_000)
    (parcel,) = tmp_path.iterdir()
    parcel.write_bytes(pickle.dumps(b"another"))
    with pytest.raises(InputError, match="changed or damaged"):
        unpack(packed)
    parcel.unlink()
    with pytest.raises(NodeError, match="every worker must see the campaign's folder"):
        unpack(packed)
