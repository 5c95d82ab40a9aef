"""The manual's links, and the paths that it and the source name, lead somewhere."""

import re

from support import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
FOLDERS = ("orchestrator", "experiments", "storage", "tests", "deploy", "docs")

CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")
REPOSITORY_PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(FOLDERS)})/[\w./-]*")


def prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """Spell a page's headings as GitHub does in links."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each relative link."""
    for file, anchor in RELATIVE_LINK.findall(prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def test_every_link_and_anchor_resolves():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert len(found) > len(PAGES)
    assert broken == []


def test_every_path_that_a_page_or_the_source_names_exists():
    sources = [
        file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix in {".py", ".toml", ".sh"}
    ]
    named = [
        (file, path.rstrip("."))
        for file in [*PAGES, *sources]
        for path in REPOSITORY_PATH.findall(file.read_text(encoding="utf-8"))
    ]
    assert len(named) > len(PAGES)
    assert [f"{file.relative_to(ROOT)}: {path}" for file, path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert [str(page.relative_to(ROOT)) for page in MANUAL if page.resolve() not in listed] == []
