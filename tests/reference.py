"""Values computed with mpmath, each by the two routes that its "how" entry names."""

import json
from pathlib import Path

import pytest

ENTRIES = json.loads(Path(__file__).with_name("reference.json").read_text())


def entries(processes, quantities):
    """The matching entries, as pytest parameters."""
    return [
        pytest.param(entry, id=f"{entry['process']}{list(entry['params'].values())}-{entry['quantity']}-{index}")
        for index, entry in enumerate(ENTRIES)
        if entry["process"] in processes and entry["quantity"] in quantities
    ]
