"""The Python blocks of the manual."""

import re
import sys
import types
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_page(page):
    """Run a page's blocks from top to bottom, as a notebook would."""
    module = sys.modules["page"] = types.ModuleType("page")
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], str(page), "exec"), vars(module))
    return module
