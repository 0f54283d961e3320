"""Compiles once at deployment, so that a service starts at once and never compiles: production_cache.py MODEL CACHE"""

import sys
import time

import willowrt as willow

model, cache = sys.argv[1:]
willow.compile(model, cache_dir=cache)

start = time.perf_counter()
engine = willow.compile(model, cache_dir=cache, compile_on_run=False, memory_limit=1 << 30)
engine.warm_up()
print(f"Ready in {1e3 * (time.perf_counter() - start):.1f} ms, after a cache {engine.report()['cache']}")
