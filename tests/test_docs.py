import ast
import doctest
import re
from pathlib import Path

import pytest

import h5loupe

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
WITH_EXAMPLES = [page for page in PAGES if ">>>" in page.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testfile(str(page), False, optionflags=flags, encoding="utf-8")
    assert outcome.attempted
    assert not outcome.failed


def test_the_table_of_limits_is_complete_and_current():
    page = (ROOT / "docs/safety.md").read_text(encoding="utf-8").partition("## Limits")[2]
    stated = {
        name: ast.literal_eval(value) for name, value in re.findall(r"\| `(\w+)` \| `(.+?)`", page)
    }
    assert stated == {
        name: getattr(h5loupe.limits, name) for name in h5loupe.limits.__annotations__
    }


def test_every_public_name_has_an_example():
    names = set(h5loupe.__all__) - {"errors"}
    assert [name for name in names if ">>>" not in getattr(h5loupe, name).__doc__] == []


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []
