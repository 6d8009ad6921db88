"""The code in a page of the docs, so that tests run it as it is written."""

import re
from pathlib import Path


def section(page, heading):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return re.search(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE)[1]


def definitions(text):
    """What the text's Python blocks define."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    return names


def calls(text):
    """For each row of a table that has calls in backquotes, those calls."""
    rows = [re.findall(r"`(\w+\(.*?\))`", line) for line in text.splitlines() if line.startswith("|")]
    return [row for row in rows if row]
