"""What a task has to answer for when its call gives no result, and how often it may be tried."""

import signal

from distributed import KilledWorker

from ...storage.errors import InputError
from ..clusters.cluster import Cluster
from ..worker.replies import TRIES, Ended, Fault, OutOfTime, Raised, Stop

TRIES_IF_JOB_ENDED = 12  # a job that ends is seldom the task's doing, but the scheduler's limit on memory ends jobs too


def fault_of_death(death: KilledWorker, cluster: Cluster) -> Fault | None:
    """Judge a worker's death. Dask blames every call that it held; only one that it had begun, alone, has a fault."""
    if death.task not in cluster.began:
        return None
    tries = TRIES_IF_JOB_ENDED if cluster.ended_with_job(str(death.last_worker.name)) else TRIES
    return Fault("its worker died each time that it ran; it may need more memory", tries=tries)


def fault_of_stop(stop: Stop, timeout: float) -> Fault | None:
    """Judge a worker's reason for giving no result. None means that the task is blameless."""
    match stop:
        case Fault():
            return stop
        case Raised(InputError() as error):
            raise error
        case Raised(error):
            return Fault(str(error).strip().splitlines()[-1], str(error), TRIES)
        case OutOfTime(seconds, life) if seconds > 0.8 * life:
            return Fault(f"it does not fit in a job's life: unfinished after {seconds:.0f} s; raise `walltime`")
        case Ended(status, _, log) if status == -signal.SIGALRM:
            return Fault(f"timed out after {timeout:g} s; `timeout` in the campaign file sets the limit", log)
        case Ended(status, _, log) if status is not None and status < 0:
            hint = "; it may need more memory" if status == -signal.SIGKILL else ""
            tries = TRIES_IF_JOB_ENDED if status == -signal.SIGTERM else TRIES
            return Fault(f"its process was ended by {signal.Signals(-status).name} each time{hint}", log, tries)
        case Ended(status, _, log):
            return Fault(f"its process exited with status {status} each time", log, TRIES)
    return None
