"""Random choices, and random elements that reach the awkward parts of each type."""

import numpy as np

from .steps import FLOATS

SPECIAL_FLOATS = (np.nan, np.inf, -np.inf, 0.0, -0.0)
#: Where float16, float32 and float64 stop holding every integer.
FLOAT_LIMITS = (2**11, 2**24, 2**53)


class Data:
    def __init__(self, random, feeds):
        self.random, self.feeds = random, feeds

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def maybe(self, choice, probability=0.5):
        return choice if self.chance(probability) else None

    def spelled(self, axis, rank):
        """The axis, counted from either end."""
        return axis - rank if self.chance(0.3) else axis

    def open_size(self, *choices):
        """A size for each feed."""
        sizes = tuple(self.pick(*choices) for _ in range(self.feeds))
        return sizes if len(set(sizes)) > 1 else sizes[0]

    def each_feed(self, shape):
        return [[size if isinstance(size, int) else size[feed] for size in shape] for feed in range(self.feeds)]

    def elements(self, shape, dtype, scale=1.0, special=False):
        """With `special`, a few are NaN or infinite, or integers at the ends of their range."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < self.pick(0.1, 0.5, 0.5, 0.9))
        if dtype in FLOATS:
            numbers = self.random.standard_normal(shape)
            # Halves make ties, zeros and the cases that rounding modes differ on.
            array = np.array((np.round(numbers * 4) / 2 if self.chance(0.2) else numbers) * scale).astype(dtype)
            rare = [self.pick(*SPECIAL_FLOATS) for _ in range(2)]
        else:
            limits = np.iinfo(dtype)
            low, high = (limits.min, limits.max) if special and self.chance(0.3) else (max(limits.min, -9), 9)
            array = np.array(self.random.integers(low, high, shape, dtype, endpoint=True))
            beyond = [sign * (limit + 1) for limit in FLOAT_LIMITS for sign in (1, -1)]
            rare = [n for n in (limits.min, limits.max, *beyond) if limits.min <= n <= limits.max]
        if special and array.size:
            for _ in range(self.pick(1, 2, 5)):
                array.flat[self.random.integers(array.size)] = self.pick(*rare)
        return array
