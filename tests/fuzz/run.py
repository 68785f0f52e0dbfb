"""Runs each libFuzzer target for some seconds. What they learn stays in BUILD/corpus for the next run."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

# hiredis asks for whatever memory a reply names, and reports a refusal.
SANITIZER_OPTIONS = "allocator_may_return_null=1:max_allocation_size_mb=64"


def fuzz(target: str, build: Path, seconds: int, random_seed: int) -> bool:
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [
        f"-max_total_time={seconds}",
        f"-seed={random_seed}",
        "-timeout=20",
        "-max_len=9000",
        f"-artifact_prefix={build / target}-",
    ]
    run = subprocess.run(
        [build / "tests" / f"fuzz_{target}", *options, corpus],
        env={**os.environ, "ASAN_OPTIONS": SANITIZER_OPTIONS},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", run.stderr, re.MULTILINE)
    if run.returncode != 0 or not done:
        print(f"{target} failed:", *run.stderr.splitlines()[-80:], sep="\n", file=sys.stderr)
        return False
    print(f"{target}: {int(done[1]):,} inputs reached {int(done[2]):,} edges", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory of `make fuzz`")
    parser.add_argument("targets", nargs="*", default=list(SEEDS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--seed", type=int, default=0, help="0 picks one at random")
    options = parser.parse_intermixed_args()
    failures = [
        target for target in options.targets if not fuzz(target, options.build, options.seconds, options.seed)
    ]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
