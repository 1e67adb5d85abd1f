"""CPU timing and tables for the benchmarks."""

import time


def seconds(call, repeats=3):
    """The best CPU time of one call, after a first call that compiles. Short calls are run many times."""
    call()
    best = float("inf")
    for _ in range(repeats):
        calls, start = 0, time.process_time()
        while (elapsed := time.process_time() - start) < 0.05 or calls == 0:
            call()
            calls += 1
        best = min(best, elapsed / calls)
    return best


def duration(time_taken):
    unit, scale = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)) if time_taken >= pair[1])
    return f"{time_taken / scale:.3g} {unit}"


def print_table(header, rows):
    """Print Markdown, a row as soon as it is measured."""
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
