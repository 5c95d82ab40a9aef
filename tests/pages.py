"""Running the commands and snippets of a page of the manual, as its reader would.

To bring a page's output and figures up to date:

    python tests/pages.py docs/tutorial.md

A `toml` block that begins with `# NAME.toml` is saved under that name. In a `console` block, each command follows a
`$`, and its output may be cut short with `...`. A `python` block is a notebook's cell: a `text` block after it has its
output, and a picture after it the figure that it ends with.
"""

import ast
import contextlib
import difflib
import io
import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from typer.testing import CliRunner

from imputesweep.orchestrator.cli import app

BLOCK = re.compile(
    r"^```(?P<kind>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]*figures/[^)]*)\))?",
    re.DOTALL | re.MULTILINE,
)
GAP = "..."


@dataclass(frozen=True)
class Step:
    """A command or a cell, and the output that the page shows for it."""

    kind: str
    code: str
    shown: str = ""
    span: tuple[int, int] | None = None  # of that output in the page
    picture: Path | None = None

    @property
    def needs_cluster(self):
        return self.kind == "command" and ("--cluster" in self.code or " cancel " in self.code)


def steps_of(page):
    for block in BLOCK.finditer(page.read_text()):
        kind, code = block["kind"], block["code"]
        if kind == "console":
            for one in re.finditer(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                yield Step("command", one[1], one[2], tuple(block.start("code") + end for end in one.span(2)))
        elif kind == "sh":
            yield from (Step("command", line) for line in code.splitlines())
        elif kind == "python":
            span = block.span("output") if block["output"] is not None else None
            yield Step(kind, code, block["output"] or "", span, block["picture"] and page.parent / block["picture"])
        else:
            assert kind == "toml" and re.match(r"# \w+\.toml", code), f"{page} has a block that cannot run: {code}"
            yield Step(kind, code)


class Reader:
    """Follows a page in the working directory."""

    def __init__(self, *, saves_figures=False):
        self.names, self.saves_figures = {"__name__": "__main__"}, saves_figures
        matplotlib.use("agg")

    def run(self, step):
        """Take a step, and return what it prints."""
        logging.getLogger("imputesweep").handlers.clear()
        if step.kind == "toml":
            Path(step.code.split()[1].rstrip(":")).write_text(step.code)
            return ""
        return self._command(shlex.split(step.code, comments=True)) if step.kind == "command" else self._cell(step)

    def _command(self, words):
        if words[0] != "imputesweep":
            return subprocess.check_output(words, text=True)
        done = CliRunner().invoke(app, words[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    def _cell(self, step):
        *body, last = ast.parse(step.code).body
        with contextlib.redirect_stdout(printed := io.StringIO()):
            ends_in_value = isinstance(last, ast.Expr)
            exec(compile(ast.Module(body if ends_in_value else [*body, last], []), "cell", "exec"), self.names)
            value = eval(compile(ast.Expression(last.value), "cell", "eval"), self.names) if ends_in_value else None
            if step.picture:
                self._finish_figure(value, step.picture)
            elif value is not None:
                print(repr(value))
        return printed.getvalue()

    def _finish_figure(self, drawn, path):
        from matplotlib import pyplot

        figure = drawn if hasattr(drawn, "savefig") else pyplot.gcf()
        assert figure.axes and figure.axes[0].has_data()
        if self.saves_figures:
            figure.savefig(path, dpi=110, bbox_inches="tight")
        pyplot.close("all")


def shape_of(line):
    """A line without its numbers, which other machines may round otherwise, and without its padding."""
    return " ".join(re.sub(r"[-\d.,─]+(e-?\d+)?", "#", line).split())


def cut_like(shown, printed):
    """Cut an output as the page does. Each stretch between gaps keeps its length, and about its first line."""
    lines = [line.rstrip() for line in printed.splitlines()]
    if GAP not in shown.splitlines():
        return "".join(f"{line}\n" for line in lines)
    kept = []
    for stretch in re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE):
        if own := stretch.splitlines():
            start = lines.index(difflib.get_close_matches(own[0], lines, n=1, cutoff=0)[0])
            own, lines = lines[start : start + len(own)], lines[start + len(own) :]
        kept.append("".join(f"{line}\n" for line in own))
    return f"{GAP}\n".join(kept)


def update(page):
    text, reader, outputs = page.read_text(), Reader(saves_figures=True), {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for step in steps_of(page):
            if not step.needs_cluster:
                printed = reader.run(step).replace(f"{os.path.realpath(scratch)}/", "")
                outputs[step.span] = cut_like(step.shown, printed)
    for start, end in sorted(filter(None, outputs), reverse=True):
        text = text[:start] + outputs[start, end] + text[end:]
    page.write_text(text)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        update(Path(name).absolute())
