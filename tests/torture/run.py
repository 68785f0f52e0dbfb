"""Tortures stores, and prints the table of docs/safety.md."""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import Verdict, judge

# A grant costs a disk write on those with fewer.
GRANTS = {
    "memory": 100_000,
    "file": 100_000,
    "redis": 100_000,
    "redis-sentinel": 100_000,
    "redis-sentinel-confirmed": 100_000,
    "redis-sentinel-partitioned": 100_000,
    "redis-cluster": 100_000,
    "redis-cluster-confirmed": 100_000,
    "mariadb": 100_000,
    "mariadb-table": 10_000,
    "mysql": 100_000,
    "mysql-table": 10_000,
    "postgres": 100_000,
    "postgres-table": 10_000,
    "mariadb-pair": 100_000,
    "mariadb-pair-table": 10_000,
    "postgres-pair": 100_000,
    "postgres-pair-table": 10_000,
    "zookeeper": 10_000,
    "zookeeper-partitioned": 10_000,
    "etcd": 10_000,
    "etcd-partitioned": 10_000,
    "memcached": 100_000,
}
HEADINGS = (
    "Store",
    "Grants",
    "Faults",
    "Overlaps, untold",
    "Overlaps, told",
    "Tokens out of order",
    "Updates lost",
    "Runs repeated",
    "Results dropped",
    "Left behind",
    "Takeover, ms",
    "Recovery, ms",
)
VIOLATIONS_SHOWN = 5
SKIPPED = 77  # the runner has said why


def row(cells: tuple[object, ...]) -> str:
    return "| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells) + " |"


def median_and_worst(times: list[int]) -> str:
    return f"{times[len(times) // 2] / 1e6:,.0f} / {times[-1] / 1e6:,.0f}" if times else ""


def figures(verdict: Verdict) -> tuple[object, ...]:
    return (
        verdict.grants,
        verdict.faults,
        len(verdict.untold_overlaps),
        len(verdict.told_overlaps),
        len(verdict.disordered_tokens),
        len(verdict.lost_updates),
        len(verdict.repeated_runs),
        len(verdict.forgotten_runs),
        verdict.left_behind,
        median_and_worst(verdict.takeovers),
        median_and_worst(verdict.recoveries),
    )


def torture(store: str, options: argparse.Namespace) -> bool:
    history = options.build / "torture" / f"{store}-{options.seed}.history"
    history.parent.mkdir(exist_ok=True)
    grants = options.grants or GRANTS.get(store, 10_000)
    command = [
        options.build / "tests" / "torture_runner",
        store,
        *map(str, (options.seed, grants, options.faults)),
    ]
    with history.open("w") as output:
        status = subprocess.run(command, stdout=output, check=False).returncode
    if status == SKIPPED:
        return True
    if status != 0:
        print(f"{store}: the run did not finish", file=sys.stderr)
        return False
    verdict = judge(history.read_text())
    print(row((store, *figures(verdict))), flush=True)
    for violation in verdict.violations()[:VIOLATIONS_SHOWN]:
        print(f"{history}: {violation}", file=sys.stderr)
    return not verdict.violations()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with the tests")
    parser.add_argument("stores", nargs="*", default=list(GRANTS), help="deployments of deployment.c")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--grants", type=int, help="at least so many")
    parser.add_argument("--faults", type=int, default=200, help="at least so many")
    parser.add_argument("--at-once", type=int, default=1, help="how many stores")
    options = parser.parse_intermixed_args()
    print(row(HEADINGS), "|---" * len(HEADINGS) + "|", sep="\n", flush=True)
    with ThreadPoolExecutor(options.at_once) as pool:
        return 0 if all(list(pool.map(lambda store: torture(store, options), options.stores))) else 1


if __name__ == "__main__":
    sys.exit(main())
