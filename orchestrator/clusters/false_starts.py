"""Jobs that end before any of their workers connects: what their logs say, and whose fault that is."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .scripts import NODE_MARK, job_logs

_ON_ONE_NODE = 3  # so many in a row are the node's fault
_OF_A_NEW_RUN = 6  # and so many the profile's, where no worker has ever connected
_LATER = 24
_LAST_LINES = 4
# Slurm's words, and LSF's.
_BY_A_USER = re.compile(r"CANCELLED AT (?!.*DUE TO (TIME|NODE|PREEMPTION|JOB REQUEUE))|TERM_OWNER")


@dataclass(frozen=True)
class LastWords:
    """The end of a job's logs."""

    node: str  # empty if the job's script never began
    log: Path | None
    lines: list[str]
    names_a_user: bool  # anywhere, as the one who ended the job

    @property
    def was_cancelled(self) -> bool:
        """Whether the job was ended from outside, by a user or the scheduler, and not by its walltime."""
        return any("CANCELLED" in line and "TIME LIMIT" not in line for line in self.lines)

    @property
    def where(self) -> str:
        """The words that name the node in a sentence, if it is known."""
        return f" on {self.node}" if self.node else ""

    def after(self, headline: str) -> str:
        """Put the log's name and its last lines after a headline."""
        return "\n  ".join([f"{headline}; its log is {self.log or 'missing'}", *self.lines])


def last_words(folder: Path, job: str) -> LastWords:
    """Read the logs of a job of the campaign in `folder`. The longest is taken to be the one that matters."""
    texts = {path: path.read_text(errors="replace") for path in job_logs(folder, job)}
    mark = re.compile(rf"^{NODE_MARK} (\S+)\n", re.MULTILINE)
    node = next(iter(mark.findall("".join(texts.values()))), "")
    texts = {path: mark.sub("", text).strip() for path, text in texts.items()}
    longest = max(texts, key=lambda path: len(texts[path]), default=None)
    lines = texts[longest].splitlines()[-_LAST_LINES:] if longest else []
    return LastWords(node, longest, lines, any(map(_BY_A_USER.search, texts.values())))


@dataclass
class FalseStarts:
    """Counts the false starts since a job last started well."""

    by_node: Counter[str] = field(default_factory=Counter)

    def is_bad(self, node: str) -> bool:
        """Tell whether a node has spoilt enough jobs to be avoided."""
        return bool(node) and self.by_node[node] >= _ON_ONE_NODE

    def are_hopeless(self, *, any_started: bool) -> bool:
        """Tell whether no job is likely to start. One node that swallows job after job does not show that."""
        count = sum(min(number, _ON_ONE_NODE) if node else number for node, number in self.by_node.items())
        return count >= (_LATER if any_started else _OF_A_NEW_RUN)
