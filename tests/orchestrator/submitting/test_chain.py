"""A submitted campaign on a real Slurm with one node, at sites that make it hard."""

import subprocess

import psutil
import pytest

import imputesweep as api
from batch_jobs import TIMED_OUT, bystander, driver_logs, jobs, wrapped, write_profile, write_slow_campaign
from campaigns import RANDOM, assert_same_results, mosaics, n_done, stored, wait_for, write_campaign, write_vcf
from imputesweep.orchestrator.running.holding import hold
from imputesweep.orchestrator.submitting import cancel
from support import imputesweep

pytestmark = pytest.mark.needs("slurm")

ON_A_NODE = '[ -z "$SLURMD_NODENAME" ] || {{ {} echo "Access denied: use a login node" >&2; exit 1; }}'


def submit(campaign, profile, env=None):
    done = imputesweep("submit", campaign, "--cluster", profile, env=env)
    assert done.returncode == 0, done.stderr


def status(campaign, env=None):
    return imputesweep("status", campaign, env=env).stdout


def wait_for_the_end(campaign):
    wait_for(lambda: not jobs(campaign, "driver"), 400)
    assert not jobs(campaign)
    assert (stored(campaign)["status"] == 1).all(), status(campaign) + driver_logs(campaign)


def relays(campaign):
    own = str(campaign.with_suffix(".out"))
    return [one for one in psutil.process_iter(["cmdline"]) if (one.info["cmdline"] or [""])[-1] == own]


def test_walltimes_expire_and_drivers_hand_over_where_nodes_may_not_submit(tmp_path):
    local, batch = (write_slow_campaign(tmp_path / name, 150) for name in ("local", "batch"))
    (slow := tmp_path / "slow").touch()
    env = wrapped(tmp_path, sbatch=ON_A_NODE.format(""), scancel=ON_A_NODE.format("")) | {"SLOW": str(slow)}
    submit(batch, write_profile(batch.parent, cores=1, walltime="00:01:00", driver_walltime="00:02:00"), env)
    wait_for(lambda: "takes over" in driver_logs(batch), 300)
    assert len(jobs(batch, states="all")) >= 2  # the first job's workers retired, and were replaced
    assert not jobs(batch, states="TIMEOUT") and not jobs(batch, "driver", "TIMEOUT")
    slow.unlink()
    wait_for_the_end(batch)
    assert "`sbatch` is run on the login node" in driver_logs(batch)
    wait_for(lambda: not relays(batch))
    api.run(local, workers=1)
    assert_same_results(local, batch)


def test_the_login_node_still_submits_after_a_node_has_been_allowed_to(tmp_path):
    campaign = write_campaign(tmp_path)
    only_once = f'[ -z "$SLURMD_NODENAME" ] || mkdir {tmp_path}/allowed 2>/dev/null || {ON_A_NODE.format("")}'
    submit(campaign, write_profile(tmp_path), wrapped(tmp_path, sbatch=only_once))
    wait_for_the_end(campaign)
    assert "`sbatch` is run on the login node" in driver_logs(campaign) and jobs(campaign, states="all")
    wait_for(lambda: not relays(campaign))


def test_a_submitted_search_ends_as_a_local_one(tmp_path):
    search = RANDOM + '[[settings]]\nalgorithm = "knn"\nsearch = 17\nk = { linear = [1, 20] }\n'
    local, batch = (write_campaign(tmp_path, search, "", name) for name in ("local.toml", "batch.toml"))
    submit(batch, write_profile(tmp_path))
    api.run(local, workers=1)
    wait_for(lambda: not jobs(batch, "driver"), 400)
    assert api.status(batch).finished and len(jobs(batch, states="all")) == 1  # one job served all its rounds
    assert_same_results(local, batch)


def test_a_driver_that_can_get_no_job_computes_in_its_own(tmp_path):
    campaign = write_campaign(tmp_path)
    env = wrapped(tmp_path, sbatch=ON_A_NODE.format(f"rm -rf '{campaign.with_suffix('.out')}/relay';"))
    submit(campaign, write_profile(tmp_path), env)
    wait_for_the_end(campaign)
    assert "computes in its own job" in driver_logs(campaign) and not jobs(campaign, states="all")


def test_a_driver_whose_workers_stay_queued_computes_in_its_own_job(tmp_path):
    campaign = write_campaign(tmp_path)
    env = wrapped(tmp_path, sbatch='for last; do :; done; ! grep -q isww- "$last" || set -- --begin=now+3600 "$@"')
    submit(campaign, write_profile(tmp_path, driver_walltime="00:02:00"), env)
    wait_for_the_end(campaign)
    assert "until it gets others: they are queued" in driver_logs(campaign)


def test_submit_finds_a_driver_that_a_timed_out_command_has_queued_and_refuses_renamed_jobs(tmp_path):
    campaign, profile = write_campaign(tmp_path), write_profile(tmp_path, job_extra_directives=["--hold"])
    too_late = f'for last; do :; done; ! grep -q iswd- "$last" || {{ real "$@"; echo {TIMED_OUT} >&2; exit 1; }}'
    submit(campaign, profile, wrapped(tmp_path, sbatch=too_late))
    assert len(jobs(campaign, "driver")) == 2 and imputesweep("cancel", campaign).stdout == "Cancelled.\n"
    renaming = wrapped(tmp_path, sbatch='set -- --job-name=lab "$@"')
    done = imputesweep("submit", campaign, "--cluster", write_profile(tmp_path), env=renaming)
    assert done.returncode == 2 and "the site may rename them" in done.stderr


def test_failed_starts_and_edits_after_submit_do_not_end_the_chain(tmp_path):
    campaign = write_campaign(tmp_path)
    first_of_each_role_fails = f'! mkdir "{tmp_path}/$SLURM_JOB_NAME" 2>/dev/null || exit 1'
    prologue = [first_of_each_role_fails, f"until [ -e {tmp_path}/go ]; do sleep 0.2; done"]
    submit(campaign, profile := write_profile(tmp_path, cores=1, job_script_prologue=prologue))
    text = campaign.read_text()
    campaign.write_text("half an edit [")
    profile.write_text("")
    write_vcf(tmp_path / "herd.vcf", mosaics(5))
    (tmp_path / "go").touch()
    wait_for_the_end(campaign)
    campaign.write_text(text)
    assert jobs(campaign, "driver", "FAILED") and jobs(campaign, states="FAILED")
    assert "note: the campaign started anew" in status(campaign)
    wait_for(lambda: not relays(campaign))


def test_cancel_believes_only_what_it_sees_and_a_driver_that_starts_later_does_nothing(tmp_path, monkeypatch):
    campaign = write_campaign(tmp_path)
    with bystander() as other:
        banner = wrapped(tmp_path, sbatch=f"echo 'Welcome. Jobs may run for {other} hours'; echo {other}")
        submit(campaign, write_profile(tmp_path, job_extra_directives=["--hold"]), banner)
        (tmp_path / "down").mkdir()
        with monkeypatch.context() as patch:
            patch.setattr(cancel, "PATIENCE_SECONDS", 1)
            for program, script in [("scancel", "exit 0"), ("squeue", f"echo {TIMED_OUT} >&2; exit 1")]:
                down = wrapped(tmp_path / "down", **{program: script})
                patch.setenv("PATH", down["PATH"])
                with pytest.raises(api.InputError, match="may still be queued"):
                    cancel.cancel_campaign(campaign)
        assert "Jobs: unknown" in status(campaign, down)
        with hold(campaign.with_suffix(".out")) as holder:  # as `apply` does
            holder.report(successors=holder.previous.successors)
        subprocess.run(["scontrol", "release", ",".join(jobs(campaign, "driver"))], check=True)
        wait_for(lambda: not jobs(campaign, "driver"))
    assert n_done(campaign) == 0 and "It was cancelled." in status(campaign)


def test_status_says_why_no_driver_follows(tmp_path):
    campaign = write_campaign(tmp_path)
    prologue = [f"until [ -e {tmp_path}/go ]; do sleep 0.2; done", "echo no module named python >&2; exit 1"]
    submit(campaign, write_profile(tmp_path, job_script_prologue=prologue))
    (tmp_path / "go").touch()
    wait_for(lambda: not jobs(campaign, "driver"))
    wait_for(lambda: not relays(campaign), 200)  # it finds no other node
    assert all(words in status(campaign) for words in ("run `submit` again to go on.", "no module named python"))

    refused = imputesweep("submit", campaign, "--cluster", tmp_path / "slurm.toml")
    assert refused.returncode == 2 and "no module named python" in refused.stderr
    assert "no module named python" in status(campaign) and "cancelled" not in status(campaign)


def test_status_warns_while_a_driver_can_queue_no_successor(tmp_path):
    campaign = write_slow_campaign(tmp_path, 500)
    (slow := tmp_path / "slow").touch()
    env = wrapped(tmp_path, sbatch=ON_A_NODE.format(f"rm -rf '{campaign.with_suffix('.out')}/relay';"))
    submit(campaign, write_profile(tmp_path), env | {"SLOW": str(slow)})
    subprocess.run(["scancel", *jobs(campaign, "driver", "RUNNING")], check=True)  # the last of the pair takes over
    wait_for(lambda: "will stop with this driver's job" in status(campaign), every=1)
    assert "Access denied" in status(campaign)
    imputesweep("cancel", campaign)
