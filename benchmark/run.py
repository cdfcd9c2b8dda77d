"""Time chaingraph beside its peers, on one thread, and print a table in Markdown."""

import argparse
import os
import shutil
import sys
from functools import cache

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"  # before NumPy loads

import numpy as np
from contests import CONTESTS, Contest, Peer, Timed, read_anew, timed
from workloads import WORKLOADS, Workload


@cache
def workload(name: str) -> Workload:
    return WORKLOADS[name](np.random.default_rng(0))


@cache
def peer_result(peer: Peer, name: str, rscripts: tuple[str, ...]) -> Timed | None:
    try:
        return peer(workload(name), rscripts)
    except ImportError:
        return None


def row(contest: Contest, rscripts: tuple[str, ...]) -> tuple[bool, list[str]]:
    own = workload(contest.workload)
    ours = timed(lambda data: contest.ours(own, data), lambda: read_anew(own))
    peer = peer_result(contest.peer, contest.peer_workload or contest.workload, rscripts)
    name = contest.peer_name + f" on {contest.peer_workload}" * bool(contest.peer_workload)
    start = [contest.workload, f"{ours.seconds:.3f}", name]
    if peer is None:
        return True, [*start, "missing", "", f"{contest.target}", ""]
    agree, words = contest.agreement(
        ours.answer, None if contest.peer_workload else peer.answer, own
    )
    ratio = f"{peer.seconds / ours.seconds:.1f}"
    return agree, [
        *start,
        f"{peer.seconds:.2f}",
        ratio,
        f"{contest.target}",
        words + " (!)" * (not agree),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--rscript", action="append", default=[], help="another R to look in")
    options = parser.parse_args()
    rscripts = tuple(filter(shutil.which, ["Rscript", *options.rscript]))
    print("| Workload | Seconds | Peer | Its seconds | Ratio | Target | Answers |")
    print("|---|--:|---|--:|--:|--:|---|")
    verdicts = []
    for contest in CONTESTS:
        if contest.workload in (options.workloads or WORKLOADS):
            agree, cells = row(contest, rscripts)
            print(f"| {' | '.join(cells)} |", flush=True)
            verdicts.append(agree)
    sys.exit(None if all(verdicts) else "The answers marked (!) do not agree.")


if __name__ == "__main__":
    main()
