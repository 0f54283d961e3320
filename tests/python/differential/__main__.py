"""The command: tries seeds for a time, prints each finding, and fails if there is any."""

import argparse
import itertools
import os
import secrets
import sys
import time
from collections import Counter

from .campaign import trials

#: In seconds.
PROGRESS_INTERVAL = 60


def main():
    parser = argparse.ArgumentParser("./dev differential", description="Compares Willow's results on random graphs.")
    parser.add_argument("--minutes", type=float, default=1, help="how long to go on (default: 1)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first seed (default: any)")
    parser.add_argument("--graphs", type=int, help="stop after this many; with 1, also list the graph")
    options = parser.parse_args()

    os.environ.setdefault("WILLOW_LOG_LEVEL", "err")
    os.environ.pop("WILLOW_CACHE_DIR", None)
    print(f"Starting at seed {options.seed}", flush=True)
    start = reported = time.monotonic()
    tried, findings, outcomes, kinds = 0, 0, Counter(), {}
    for trial in trials(itertools.islice(itertools.count(options.seed), options.graphs)):
        tried += 1
        outcomes.update(trial.outcomes)
        kinds = dict.fromkeys(trial.kinds, trial.seed) | kinds
        if options.graphs == 1:
            print(trial.listing)
        if trial.finding:
            findings += 1
            print(f"seed {trial.seed}: {trial.finding}", flush=True)
        now = time.monotonic()
        if now - start >= options.minutes * 60:
            break
        if now - reported >= PROGRESS_INTERVAL:
            reported = now
            print(f"{tried} graphs so far, {findings} findings", flush=True)
    print("The first seed of each kind:", ", ".join(f"{kind} {seed}" for kind, seed in sorted(kinds.items())))
    print("Single nodes:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"Tried {tried} graphs in {(time.monotonic() - start) / 60:.1f} minutes: {findings} findings")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
