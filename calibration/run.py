"""How often default 5% tests reject a truth, and 95% intervals cover it. Prints Markdown."""

import argparse
import re
import sys
import time
import zlib
from functools import partial

import numpy as np
from amounts import AMOUNT_INTERVALS, AMOUNT_TESTS
from analyses import ANALYSIS_INTERVALS, ANALYSIS_TESTS
from associations import ASSOCIATION_INTERVALS, ASSOCIATION_TESTS
from dashed import DASHED_INTERVALS, DASHED_TESTS
from joblib import Parallel, delayed
from questions import QUESTION_INTERVALS, QUESTION_TESTS
from settings import INTERVALS, TESTS, Setting
from surveys import SURVEY_INTERVALS, SURVEY_TESTS

import chaingraph as cg

SETTINGS = {
    "Rejects": [
        *TESTS,
        *AMOUNT_TESTS,
        *ASSOCIATION_TESTS,
        *SURVEY_TESTS,
        *ANALYSIS_TESTS,
        *QUESTION_TESTS,
        *DASHED_TESTS,
    ],
    "Covers": [
        *INTERVALS,
        *AMOUNT_INTERVALS,
        *ASSOCIATION_INTERVALS,
        *SURVEY_INTERVALS,
        *ANALYSIS_INTERVALS,
        *QUESTION_INTERVALS,
        *DASHED_INTERVALS,
    ],
}
MOST_UNANSWERED = 0.05  # with more, the rest would be a select sample


def outcome(setting: Setting, replicate: int) -> float | None:
    rng = np.random.default_rng([zlib.crc32((setting.shared or setting.name).encode()), replicate])
    try:
        answer: float | None = setting.outcome(setting.study(rng))
    except cg.Error:
        return None
    return answer


def outcomes(setting: Setting, replicates: range, jobs: int) -> list[float | None]:
    return list(Parallel(jobs)(delayed(outcome)(setting, k) for k in replicates))


def judged(
    setting: Setting, is_test: bool, of_studies: list[float | None]
) -> tuple[float, float, bool]:
    """Return the share that rejects or covers, the share with no answer, and whether they hold."""
    answers = np.array([answer for answer in of_studies if answer is not None])
    share = float(np.mean(answers <= 0.05 if is_test else answers))
    holds = (
        (0 if setting.discrete_exact else 0.035) <= share <= 0.065 if is_test else share >= 0.935
    )
    unanswered = 1 - len(answers) / len(of_studies)
    return share, unanswered, holds and unanswered <= MOST_UNANSWERED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*", default=[""], help="only settings whose names hold one")
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    misses = []
    for heading, settings in SETTINGS.items():
        print(f"\n| Setting | {heading} | No answer |\n|---|--:|--:|")
        for setting in (s for s in settings if any(text in s.name for text in options.text)):
            start = time.perf_counter()
            name = f"{setting.name} (exact)" if setting.discrete_exact else setting.name
            judge, count = partial(judged, setting, heading == "Rejects"), options.replicates
            share, unanswered, holds = judge(first := outcomes(setting, range(count), options.jobs))
            if not holds:  # among so many settings, chance alone puts some outside the bounds
                further = outcomes(setting, range(count, 4 * count), options.jobs)
                share, unanswered, holds = judge(first + further)
                name += f" ({4 * count:,} studies)"
            if not holds:
                misses.append(setting.name)
            name = re.sub(r"(?:\[[\w ]+\]){2,}", r"`\g<0>`", name)  # or Markdown would see a link
            print(f"| {name} | {share:.1%} | {unanswered:.1%} |", flush=True)
            print(f"{time.perf_counter() - start:.1f} s", file=sys.stderr)
    sys.exit(f"Missed: {'; '.join(misses)}" if misses else None)


if __name__ == "__main__":
    main()
