"""Tries seeds in a process of their own, so that a crash or a hang is a finding like any other."""

from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np

from .checks import Checks
from .generator import generate
from .kinds import kinds_in
from .peers import Peers
from .steps import Finding
from .workers import Worker, WorkerLost

#: In seconds, for one graph. The slowest take a few, so only a hang takes this long.
PATIENCE = 300


class Trial(NamedTuple):
    seed: int
    finding: str | None
    #: The kinds of fault that the graph could show.
    kinds: frozenset = frozenset()
    #: What the peers said of its steps.
    outcomes: tuple = ()
    listing: str = ""


shared_peers = cache(Peers)


def try_seed(seed):
    peers, kinds, listing, finding = shared_peers(), frozenset(), "", None
    peers.outcomes.clear()
    try:
        with np.errstate(all="ignore"):
            case = generate(seed, peers)
            listing = "\n".join([*map(str, case.steps), f"outputs: {' '.join(value.name for value in case.outputs)}"])
            checks = Checks(case, seed)
            kinds = kinds_in(case, checks.extra)
            checks.check()
    except Finding as error:
        finding = str(error)
    return Trial(seed, finding, kinds, tuple(peers.outcomes), listing)


def trials(seeds):
    with closing(Worker(PATIENCE)) as worker:
        for seed in seeds:
            try:
                yield worker.call(try_seed, seed)
            except (WorkerLost, RuntimeError) as error:
                yield Trial(seed, str(error))
