"""The code in a page of the docs, so that tests run it as it is written."""

import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "docs"


def section(page, heading):
    text = (FOLDER / page).read_text()
    return re.search(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE)[1]


def opening(page):
    """What comes before the first section."""
    return (FOLDER / page).read_text().partition("\n## ")[0]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def definitions(text):
    """What the text's Python blocks define."""
    names = {}
    for block in blocks(text, "python"):
        exec(block, names)
    return names


def calls(text):
    """For each row of a table that has calls in backquotes, those calls."""
    rows = [re.findall(r"`(\w+\(.*?\))`", line) for line in text.splitlines() if line.startswith("|")]
    return [row for row in rows if row]
