"""Audit with some probes and then with ten times as many, on `smoke`'s models.

    python benchmarks/scale.py [PROBES]

An audit of a single probe goes first, to show what starting up costs.
"""

import sys
import tempfile

from timing import time_ares


def main(probes: int = 128) -> None:
    seconds = []
    for count in (1, probes, 10 * probes):
        with tempfile.TemporaryDirectory() as workspace:
            size = ("--set", f"discovery.probes={count}", "--set", "discovery.wave_size=64")
            timing = time_ares("audit", "smoke", *size, "--workspace", workspace)
        print(f"{timing}  {count} probes", flush=True)
        seconds.append(timing.seconds)
    start, few, many = seconds
    print(f"Without the start, ten times the probes took {(many - start) / (few - start):.1f}x.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
