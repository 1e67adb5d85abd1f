"""How long the checks take on the extension guide's examples, and how often right objects fail them."""

import argparse
import contextlib
import io
import runpy
import sys
import time
from functools import partial
from pathlib import Path

from _timing import duration, print_table

import randmeasure as rm

ROOT = Path(__file__).parents[1]


def rows(seeds):
    with contextlib.redirect_stdout(io.StringIO()):
        guide = runpy.run_path(str(ROOT / "tests" / "pages.py"))["run_page"](ROOT / "docs" / "extending.md")
    processes = [guide.gnedin, guide.either, guide.buffet, guide.sticks, guide.normalized]
    checks = {type(process).__name__: partial(rm.testing.check_process, process) for process in processes}
    checks["WeakLimit"] = partial(rm.testing.check_representation, guide.WeakLimit(), guide.dp)
    for name, check in checks.items():
        failures, start = 0, time.process_time()
        for seed in range(seeds):
            try:
                check(rng=seed)
            except AssertionError as error:
                failures += 1
                print(error, file=sys.stderr)
        yield name, duration((time.process_time() - start) / seeds), f"{failures} of {seeds}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    print_table(["example", "one check", "seeds that failed"], rows(parser.parse_args().seeds))
