"""python3 -m soaking LAUNCHES SEED, as tests/soak starts it."""

import sys
import tempfile
import time
from pathlib import Path

from harness import network
from harness.providers import make_certificate
from harness.user import User
from soaking.soak import AT_ONCE, Soak

STRETCHES = 5
# From the end of the first stretch. Less than malloc's smallest block for each of 960 launches.
GROWTH_KILOBYTES_MAX = 28

launches, seed = map(int, sys.argv[1:])
print(f"{launches} launches, {AT_ONCE} at a time, with seed {seed}", flush=True)
began = time.monotonic()
network.serve(network.NameServer())
certificate = make_certificate(Path(tempfile.mkdtemp()))
calm = launches * 3 // 5 // STRETCHES * STRETCHES

with Soak(User(tempfile.mkdtemp()), certificate, seed) as soak:
    print(f"{launches - calm} while brokers are killed too", flush=True)
    soak.storm(launches - calm, spare_broker=False)
    print(f"{calm} with one broker", flush=True)
    memory, descriptors = soak.calm(calm, STRETCHES)
    refreshes = soak.audit()
if memory[-1] - memory[1] > GROWTH_KILOBYTES_MAX:
    soak.flaws.append(f"the broker's memory is not flat: {memory} kB")

blows = soak.blows()
victims = ", ".join(f"{victim} {count}" for victim, count in blows.most_common())
print(f"  blows                    {blows.total()}: {victims}")
print(f"  refreshes                {refreshes}")
print("  the broker's memory, kB ", *memory)
print("  the broker's descriptors", *descriptors)
print(f"  the slowest launch       {max(result.seconds for result in soak.results):.1f} s")
print(f"  in all                   {time.monotonic() - began:.0f} s")
print(*soak.flaws or ["Nothing leaked, hung or was lost."], sep="\n")
sys.exit(bool(soak.flaws))
