"""What a job's header needs beyond dask-jobqueue's lines, in each scheduler's words."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any

from dask.utils import parse_bytes
from dask_jobqueue.pbs import pbs_format_bytes_ceil

from .commands import SchedulerError
from .schedulers import Site

# The driver replaces lost jobs itself, so none is to start again. All get the user's environment, as in Slurm and LSF.
_STANDING = {
    "slurm": ["--no-requeue", "--open-mode=append"],
    "pbs": ["-r n", "-V"],
    "sge": ["-r n", "-V", "-w e"],  # by itself, qsub queues a job that no queue can take
    "lsf": ["-rn"],
}
_CONDOR_STANDING = {
    "getenv": "true",
    "should_transfer_files": "NO",  # or jobs would match machines that lack the campaign's folder
    "periodic_remove": "JobStatus == 1 && NumJobStarts > 0",
}

# sbatch lets these variables overrule the script's options.
_SBATCH_OPTIONS = {
    "SBATCH_PARTITION": ("-p", "--partition"),
    "SBATCH_ACCOUNT": ("-A", "--account"),
    "SBATCH_TIMELIMIT": ("-t", "--time"),
    "SBATCH_QOS": ("-q", "--qos"),
    "SBATCH_CONSTRAINT": ("-C", "--constraint"),
    **{f"SBATCH_MEM_PER_{unit}": ("--mem", "--mem-per-cpu", "--mem-per-gpu") for unit in ("NODE", "CPU", "GPU")},
}
_SBATCH_OURS = ["JOB_NAME", "OUTPUT", "ERROR", "OPEN_MODE", "REQUEUE", "ARRAY_INX", "WAIT", "CLUSTERS"]

_SGE_UNITS = {"": 1, "k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20, "g": 10**9, "G": 2**30, "t": 10**12, "T": 2**40}


def option_value(lines: Iterable[str], *options: str) -> str:
    """Find the last value that these directives give to an option of several spellings. It is empty if there is none.

    >>> option_value(["-x n1", "--qos=a --exclude='n[2-3]'", "--exclusive"], "-x", "--exclude")
    'n[2-3]'
    """
    spellings = "|".join(rf"{option}[= ]" if option.startswith("--") else option for option in options)
    values = re.findall(rf"(?<!\S)(?:{spellings}) *(\S+)", "\n".join(map(str, lines)))
    return values[-1].strip("'\"") if values else ""


def directives(site: Site, setting: Callable[[str], Any], avoid: Collection[str]) -> list[str]:
    """List a job's extra directives: ours, the user's, which so overrule them, and one that avoids hosts.

    `setting` looks up the job's keywords for dask-jobqueue.
    """
    given = [str(line) for line in setting("job_extra_directives") or []]
    ours = list(_STANDING[site.kind])
    if site.kind == "lsf" and not any(re.search(r"rusage\[[^]]*\bmem=", line) for line in given):
        size = setting("mem") or parse_bytes(setting("memory"))
        ours.append(f'-R "rusage[mem={math.ceil(size / 10**6)}MB]"')  # -M is a limit, and reserves nothing
    skipped = setting("job_directives_skip") or []
    ours = [line for line in ours if not any(skip in line for skip in skipped)]
    return [*ours, *given, *_avoiding(site, avoid, given, setting("resource_spec") or "")]


def _short_names(hosts: Iterable[str]) -> list[str]:
    """Strip host names of their domains. A name that could not stand in a header is left out."""
    names = {host.partition(".")[0] for host in hosts}
    return sorted(name for name in names if re.fullmatch(r"[\w-]+", name))


def _avoiding(site: Site, hosts: Collection[str], given: list[str], resources: str) -> list[str]:
    """Write the directive that keeps a job off `hosts`. It repeats what it overrules of the user's own."""
    names = _short_names(hosts)
    if not names or site.kind == "pbs":  # PBS can ask for a host, but not for any other than it
        return []
    if site.kind == "slurm":
        try:
            nodes = _slurm_nodes(site, tuple(names))
        except SchedulerError:
            nodes = names
        excluded = ",".join(filter(None, [option_value(given, "-x", "--exclude"), *nodes]))
        return [f"--exclude={excluded}"] if nodes else []
    if site.kind == "sge":
        hard = re.sub(r"-soft\b.*?(-hard\b|$)", "", " ".join([resources, *given]))
        own = re.findall(r"""(?<![\w-])(?:h|hostname)=['"]?([^\s,'"]+)""", hard)
        terms = [f"({wanted})" for wanted in own[-1:]] + [f"!{name}&!{name}.*" for name in names]
        return [f"-hard -l h={'&'.join(terms)}"]
    spellings = sorted({*names, *(host for host in hosts if re.fullmatch(r"[\w.-]+", host))})
    others = " && ".join(f"hname!='{name}'" for name in spellings)
    return [f'-R "select[{others}]"']  # LSF joins the conditions of several -R


@cache
def _slurm_nodes(site: Site, names: tuple[str, ...]) -> list[str]:
    """Find what Slurm calls the hosts of these short names. It refuses a job that excludes a node it does not know."""
    text = site.ask("sinfo", *site.options, "--all", "--noheader", "--Node", "--format=|%N|%n|")
    listed = re.findall(r"\|([\w.-]+)\|([\w.-]+)\|", text)
    return sorted({node for node, host in listed if set(_short_names([node, host])) & set(names)})


def condor_commands(given: Mapping[str, Any], avoid: Collection[str]) -> dict[str, Any]:
    """Gather an HTCondor job's extra commands: ours, the user's, and the requirement that it avoid hosts."""
    own = {key.lower(): key for key in given}  # HTCondor ignores case
    commands = {key: value for key, value in _CONDOR_STANDING.items() if key not in own} | dict(given)
    if names := _short_names(avoid):
        key = own.get("requirements", "requirements")
        elsewhere = f'!stringListIMember(split(TARGET.Machine, ".")[0], "{",".join(names)}")'
        commands[key] = f"({commands[key]}) && {elsewhere}" if key in commands else elsewhere
    return commands


def overruling_variables(kind: str, script: str) -> list[str]:
    """Name the variables that must be unset while this script is submitted."""
    if kind in ("pbs", "sge"):  # -V garbles a value of several lines, such as an exported shell function
        return [name for name, value in os.environ.items() if "\n" in value]
    if kind != "slurm":
        return []
    header = re.findall(r"^#SBATCH (.*)", script, re.MULTILINE)
    # The rest are named after their options. A variable for which the script has no option stays the user's default.
    long_options = re.findall(r"(?<!\S)--([a-z-]+)", " ".join(header))
    names = [*_SBATCH_OURS, *(option.upper().replace("-", "_") for option in long_options)]
    spelled = [name for name, options in _SBATCH_OPTIONS.items() if option_value(header, *options)]
    return sorted({*spelled, *(f"SBATCH_{name}" for name in names)})


def smaller_pbs_job(resources: str | None, memory: int) -> str | None:
    """Turn the workers' `resource_spec` into one for one core and `memory` bytes."""
    if not resources:
        return resources
    with_one_core = re.sub(r"\b(ncpus|ppn)=\d+", r"\1=1", resources)
    return re.sub(r"\bmem=\w+", f"mem={pbs_format_bytes_ceil(memory)}", with_one_core)


def smaller_sge_job(resources: str | None, given: list[str], share: float) -> tuple[str | None, list[str]]:
    """Turn the workers' `resource_spec` and directives into those for one slot and `share` of their job's memory.

    Each site has its own words for memory, which count for each slot. None is lowered, as some limit address space.

    >>> smaller_sge_job("h_vmem=2G,arch=lx", ["-pe smp 4", "-S /bin/bash"], 0.5)
    ('h_vmem=4096M,arch=lx', ['-S /bin/bash'])
    """
    parallel = re.compile(r"(?<!\S)-pe +\S+ +-?(\d+)\S*")
    slots = int(found[1]) if (found := parallel.search(" ".join(given))) else 1

    def raised(match: re.Match[str]) -> str:
        size = float(match[2]) * _SGE_UNITS[match[3]] * slots * share
        return f"{match[1]}={math.ceil(size / 2**20)}M" if slots * share > 1 else match[0]

    memory = re.compile(r"\b(\w*(?:mem|rss|ram)\w*|h_data|virtual_free|vf|mf)=(\d+\.?\d*)([kKmMgGtT]?)\b")
    lines = [memory.sub(raised, parallel.sub("", line)).strip() for line in given]
    return resources and memory.sub(raised, resources), [line for line in lines if line]
