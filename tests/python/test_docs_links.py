"""Every relative link in the Markdown files leads to a file, and its anchor to a heading."""

import collections
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings. A repeated one gets -1, -2 and so on."""
    seen = collections.Counter()
    for heading in re.findall(r"^#+ (.+)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE):
        slug = re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", CODE_BLOCK.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\(([^)\s:]+)\)", prose):  # one with a colon is an address on the web
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n```\n# comment\n```\n"
        "[fine](#a-b-c) [`fine`](page.md#a-b-c) `x[0](y)` [`file`](other.md) [anchor](page.md#comment)\n"
    )
    assert broken_links(page) == ["other.md", "page.md#comment"]
