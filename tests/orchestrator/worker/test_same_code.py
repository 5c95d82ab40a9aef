"""A node with other code than the driver's is at fault itself, in a preparation as in a task."""

from dataclasses import replace

import pytest

from campaigns import ARRAY, mosaics, write_campaign, write_vcf
from imputesweep.orchestrator.running.sweep import make_batch
from imputesweep.orchestrator.worker.replies import NodeError
from imputesweep.orchestrator.worker.tasks import prepare, run_batch
from imputesweep.storage.results.layout import Cell
from plans import plan_of

COMMAND = '[[settings]]\nalgorithm = "command"\ncommand = ["./fill", "{targets}", "{panel}"]\n'


def test_a_program_that_is_another_or_missing_and_another_release(tmp_path):
    (program := tmp_path / "fill").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    write_vcf(tmp_path / "herd.vcf", mosaics(missing=0.03))
    batch = make_batch(plan_of(write_campaign(tmp_path, ARRAY + COMMAND)), [cell := Cell(0, 0, 0)])
    program.write_text("#!/bin/sh\ntrue\n")
    with pytest.raises(NodeError, match="it has another command"):
        run_batch(batch, {})
    program.unlink()
    with pytest.raises(NodeError, match="neither on the PATH"):
        prepare(batch, cell)
    with pytest.raises(NodeError, match="another release"):
        run_batch(replace(batch, scenarios={0: replace(batch.scenarios[0], key="older")}), {})
