"""Willow's profile of a model as a table: steps of one kernel and shape together, and the largest loss first."""

from dataclasses import dataclass
from typing import Any

from bench import engines, table
from bench.suite import Case

Profile = dict[str, Any]

FIGURES = ("Calls", "Time ms", "Floor ms", "Loss ms", "GFLOP/s", "% peak", "GB/s", "% memory")
#: Rows past these are added up in one.
MOST_ROWS = 30


@dataclass
class Group:
    name: str
    first_node: str = ""
    calls: int = 0
    seconds: float = 0
    floor_seconds: float = 0
    flops: int = 0
    bytes: int = 0

    def loss(self) -> float:
        """Negative where a fast algorithm beats the floor."""
        return self.seconds - self.floor_seconds

    def add(self, step: dict[str, Any]) -> None:
        for figure in ("calls", "seconds", "floor_seconds", "flops", "bytes"):
            setattr(self, figure, getattr(self, figure) + step[figure])


def profile_of(case: Case, threads: int, runs: int) -> Profile:
    """Of a decoder with later feeds, it is that of the first token after the prompt."""
    engine, feed = engines.willow_compiler(case, threads)(), case.feed
    if case.later_feeds:
        outputs = engine.run(feed)
        feed = case.later_feeds[0] | {name: outputs[output] for output, name in case.carried.items()}
    result: Profile = engine.profile(feed, runs)
    return result


def groups_of(profile: Profile, by_shape: bool) -> list[Group]:
    groups: dict[str, Group] = {}
    for step in profile["steps"]:
        name = f"{step['kernel']} {step['shape']}" if by_shape else step["kernel"]
        groups.setdefault(name, Group(name, next(iter(step["nodes"]), ""))).add(step)
    ranked = sorted(groups.values(), key=Group.loss, reverse=True)
    if len(ranked) <= MOST_ROWS + 1:
        return ranked
    rest = Group(f"{len(ranked) - MOST_ROWS} more")
    for group in ranked[MOST_ROWS:]:
        rest.add(vars(group))
    return [*ranked[:MOST_ROWS], rest]


def _table(profile: Profile, groups: list[Group]) -> list[str]:
    width = max(len(group.name) for group in groups)
    columns = ("Step".ljust(width), *FIGURES, "First node")
    lines = [table.heading(columns)]
    for group in groups:
        cells = [group.name, str(group.calls)]
        cells += [f"{1e3 * seconds:.3f}" for seconds in (group.seconds, group.floor_seconds, group.loss())]
        for amount, peak in ((group.flops, "peak_flops_per_second"), (group.bytes, "peak_bytes_per_second")):
            rate = amount / group.seconds if group.seconds else 0
            cells += [f"{rate / 1e9:.0f}", f"{100 * rate / profile[peak]:.0f}"] if rate else ["", ""]
        lines.append(table.line([*cells, group.first_node], columns))
    return [*lines, ""]


def describe(name: str, profile: Profile) -> str:
    floor = sum(step["floor_seconds"] for step in profile["steps"])
    times = map(table.milliseconds_cell, (profile["seconds"], profile["between_seconds"], floor))
    flops, memory, cache = (profile[f"peak_{work}_per_second"] / 1e9 for work in ("flops", "bytes", "cached_bytes"))
    lines = [
        "{}: {} ms a run, of which {} ms is between kernels. The floor is {} ms.".format(name, *times),
        f"Peaks with {profile['instruction_set']} on {profile['threads']} threads: {flops:.0f} GFLOP/s, "
        f"{memory:.0f} GB/s from memory and {cache:.0f} GB/s from the level-2 caches.",
        "",
    ]
    for by_shape in (False, True):
        if groups := groups_of(profile, by_shape):
            lines += _table(profile, groups)
    return "\n".join(lines)
