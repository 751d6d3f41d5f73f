"""script/simulate: plays histories, and judges each."""

import argparse
import json
import sys
import time
import traceback
from collections import Counter

from rig.chaos import promises
from rig.chaos.history import play

REPORT_EVERY = 250


def main():
    parser = argparse.ArgumentParser(prog="script/simulate", description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("--crashes", type=int, default=1, help="go on to further seeds until then")
    parser.add_argument("--trace", action="store_true", help="print every message and mishap")
    options = parser.parse_args()
    seed, total = options.seed, Counter()
    while total["crashes"] < options.crashes:
        try:
            record, tally = play(seed)
            if options.trace:
                print(*record.trace(), sep="\n")
            breaches = promises.broken(record)
        except Exception:
            # One history that goes round without end must not cost a long run its others.
            breaches, tally = [("it broke off", traceback.format_exc())], {"crashes": 1}
        for promise, breach in breaches:
            print(f"seed {seed}: {promise}: {breach}", flush=True)
        total.update(tally, histories=1, failed=bool(breaches))
        seed += 1
        if total["histories"] % REPORT_EVERY == 0:
            so_far = ", ".join(f"{total[key]} {key}" for key in ("crashes", "runs", "failed"))
            print(f"Up to seed {seed - 1}: {so_far}, {time.process_time():.0f} s", flush=True)
    summary = {"seeds": [options.seed, seed - 1], "cpu_s": round(time.process_time(), 1)}
    print(json.dumps(summary | dict(sorted(total.items())), indent=1))
    return bool(total["failed"])


sys.exit(main())
