"""The manual agrees with the code, and with itself."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_reference_is_what_the_code_generates():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python docs/generate.py`."


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    targets = [(page, page.parent / file if file else page, anchor) for page, file, anchor in links]
    assert [
        one for one in targets if not one[1].exists() or (one[2] and one[2] not in anchors(one[1]))
    ] == []
    assert set(PAGES[1:]) <= {target for page, target, _ in targets if page == PAGES[0]}
