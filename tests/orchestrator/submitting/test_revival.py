import pytest

from imputesweep.orchestrator.clusters.scripts import NODE_MARK, job_name, jobs_folder
from imputesweep.orchestrator.running.holding import hold
from imputesweep.orchestrator.submitting.revival import failed_starts

ENDED = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T05:22:23 {}***\n"


@pytest.mark.parametrize(
    ("errors", "has_failed"),
    [
        ("python: No such file or directory\n", True),
        (ENDED.format("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS "), True),
        (ENDED.format("DUE TO PREEMPTION "), True),
        (ENDED.format("") + "a traceback\n" * 9, False),
        ("", False),
    ],
)
def test_a_driver_that_its_user_has_cancelled_is_no_failed_start(tmp_path, errors, has_failed):
    with hold(tmp_path) as holder:
        holder.report(successors=["7"])
    jobs_folder(tmp_path).mkdir(parents=True, exist_ok=True)
    log = jobs_folder(tmp_path) / f"{job_name(tmp_path, 'driver')}-7"
    log.with_suffix(".out").write_text(f"{NODE_MARK} n1\n")
    log.with_suffix(".err").write_text(errors)
    assert [words.node for words in failed_starts(tmp_path).values()] == ["n1"] * has_failed
