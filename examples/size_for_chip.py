"""Shows how few tiles a model needs, and what more would gain: size_for_chip.py MODEL"""

import sys

import willowrt as willow

for tiles in (4, 32, 256):
    try:
        report = willow.compile(sys.argv[1], device={"base": "ipu2", "tiles": tiles}, offline=True).report()
    except willow.OutOfMemoryError:
        print(f"{tiles} tiles: it does not fit")
    else:
        fullness = report["tiles"]["peak_bytes"] / report["tiles"]["capacity_bytes"]
        print(f"{tiles} tiles: {1e3 * report['seconds']:.2f} ms, with the fullest tile at {fullness:.0%}")
