"""Stress, seeded and bounded: each scenario runs in processes of its own, which are stopped at a time limit."""

import argparse
import multiprocessing
import os
import sys

import dpsort  # noqa: F401  (it must come before dpctl looks for devices)
from dpsort.dtypes import KEY_TYPES
from tests.stress import scenarios
from tests.stress.random_calls import random_calls

SCENARIOS = ("calls", "threads", "shared_queue", "leaks", "refused_memory", "interruptions")


def jobs_of(name, options):
    if name == "calls":
        # Each process keeps to a few types, so that no kernel is compiled twice.
        types = options.types or (list(KEY_TYPES) if options.long else ["float32"])
        jobs = min(options.jobs, len(types))
        calls = -(-(options.calls or (100_000 if options.long else 600)) // jobs)
        return [(random_calls, (types[job::jobs], calls, [options.seed, job]), False) for job in range(jobs)]
    arguments = {
        "threads": (20, 1 << 20) if options.long else (4, 20_000),
        "shared_queue": (120 if options.long else 5,),
        "leaks": (10_000 if options.long else 1500,),
        "refused_memory": (),
        "interruptions": ((0.02, 0.1, 0.3) if options.long else (0.1,),),
    }
    return [(getattr(scenarios, name), arguments[name], name in ("threads", "interruptions"))]


def main():
    parser = argparse.ArgumentParser("python -m tests.stress", description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="scenario", help=f"any of {', '.join(SCENARIOS)}; all by default"
    )
    parser.add_argument("--backend", choices=("cuda", "sycl"))
    parser.add_argument("--long", action="store_true", help="100,000 random calls of all types, and more of the rest")
    parser.add_argument("--calls", type=int)
    parser.add_argument("--types", nargs="+", choices=KEY_TYPES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--limit", type=float, default=3600, help="seconds after which a job counts as hung")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")

    jobs = [job for name in options.scenarios or SCENARIOS for job in jobs_of(name, options)]
    with multiprocessing.get_context("spawn").Pool(min(options.jobs, len(jobs)), maxtasksperchild=1) as pool:
        for pending in [pool.apply_async(scenarios.run_job, (options.backend, *job)) for job in jobs]:
            try:
                print(pending.get(options.limit), flush=True)
            except multiprocessing.TimeoutError:
                sys.exit(f"a job hung or crashed: no answer within {options.limit} s")


if __name__ == "__main__":
    main()
