"""How often default 5% tests reject a truth, and 95% intervals cover it. Prints Markdown."""

import argparse
import sys
import time
import zlib

import numpy as np
from joblib import Parallel, delayed
from settings import INTERVALS, TESTS, Setting

import chaingraph as cg

MOST_UNANSWERED = 0.05  # with more, the rest would be a select sample


def outcome(setting: Setting, replicate: int) -> float | None:
    rng = np.random.default_rng([zlib.crc32(setting.name.encode()), replicate])
    try:
        found: float | None = setting.outcome(setting.design(rng))
    except cg.Error:
        return None
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*", default=[""], help="only settings whose names hold one")
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    misses = []
    for settings, heading in ((TESTS, "Rejects"), (INTERVALS, "Covers")):
        print(f"\n| Setting | {heading} | No answer |\n|---|--:|--:|")
        for setting in (s for s in settings if any(text in s.name for text in options.text)):
            start = time.perf_counter()
            calls = (delayed(outcome)(setting, k) for k in range(options.replicates))
            found = np.array([own for own in Parallel(options.jobs)(calls) if own is not None])
            if settings is TESTS:
                share = float(np.mean(found <= 0.05))
                holds = (0 if setting.discrete_exact else 0.035) <= share <= 0.065
            else:
                holds = (share := float(np.mean(found))) >= 0.935
            unanswered = 1 - len(found) / options.replicates
            misses += [] if holds and unanswered <= MOST_UNANSWERED else [setting.name]
            name = setting.name + " (exact)" * setting.discrete_exact
            print(f"| {name} | {share:.1%} | {unanswered:.1%} |", flush=True)
            print(f"{time.perf_counter() - start:.1f} s", file=sys.stderr)
    sys.exit(f"Missed: {'; '.join(misses)}" if misses else None)


if __name__ == "__main__":
    main()
