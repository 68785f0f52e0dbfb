"""check.py HISTORY: judges a torture run by its history alone.

Times are nanoseconds on one clock. The lines are, in any order:

    config LEASE TIMEOUT PERMITS GUARDS_RESULTS
    fault NAME SLOT BEGAN ENDED DROPS_LOCKS DROPS_RESULTS     slot -1 is the servers
    KIND KEY SLOT ASKED GRANTED SURE TOKEN WROTE FINISHED     as in shared_memory.h
    left COUNT

A client believed that it held the key from GRANTED to SURE.
"""

import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

SERVERS = -1
ALONE = ("exclusive", "run", "only-run")


class Config(NamedTuple):
    lease: int
    timeout: int
    permits: int
    guards_results: int


class Fault(NamedTuple):
    name: str
    slot: int
    began: int
    ended: int
    drops_locks: int
    drops_results: int

    def affects(self, slot: int, start: int, end: int) -> bool:
        return self.slot in (slot, SERVERS) and self.began <= end and start <= self.ended


class Entry(NamedTuple):
    kind: str
    key: int
    slot: int
    asked: int
    granted: int
    sure: int
    token: int
    wrote: int
    finished: int


@dataclass
class Verdict:
    grants: int = 0
    faults: int = 0
    # Broken promises, each with its evidence.
    untold_overlaps: list[str] = field(default_factory=list)
    disordered_tokens: list[str] = field(default_factory=list)
    lost_updates: list[str] = field(default_factory=list)
    repeated_runs: list[str] = field(default_factory=list)
    left_behind: int = 0
    # What the store's nature allows.
    told_overlaps: list[str] = field(default_factory=list)
    forgotten_runs: list[str] = field(default_factory=list)
    takeovers: list[int] = field(default_factory=list)
    recoveries: list[int] = field(default_factory=list)

    def violations(self) -> list[str]:
        left = [f"{self.left_behind} left behind"] if self.left_behind else []
        return self.untold_overlaps + self.disordered_tokens + self.lost_updates + self.repeated_runs + left


class History:
    def __init__(self, text: str) -> None:
        self.faults: list[Fault] = []
        self.holds: dict[int, list[Entry]] = defaultdict(list)
        self.answers: dict[int, list[Entry]] = defaultdict(list)
        left = None
        for word, *rest in map(str.split, text.strip().splitlines()):
            if word == "config":
                self.config = Config(*map(int, rest))
            elif word == "fault":
                self.faults.append(Fault(rest[0], *map(int, rest[1:])))
            elif word == "left":
                left = int(rest[0])
            else:
                entry = Entry(word, *map(int, rest))
                (self.answers if word == "answer" else self.holds)[entry.key].append(entry)
        if left is None:
            raise ValueError("the history is cut short")
        self.left = left
        self.faults.sort(key=lambda fault: fault.began)
        self.lock_droppers = [fault for fault in self.faults if fault.drops_locks]
        for entries in (*self.holds.values(), *self.answers.values()):
            entries.sort(key=lambda entry: entry.granted)

    def drops_of(self, hold: Entry, by: int) -> list[Fault]:
        return [fault for fault in self.lock_droppers if fault.affects(hold.slot, hold.asked, by)]

    def told_by(self, hold: Entry, drop: Fault) -> int:
        """When the holder must have been told. Further faults delay that, though never past its lease."""
        notice = self.config.lease // 3 + self.config.timeout
        deadline = drop.ended + notice
        for fault in self.faults:
            if fault.affects(hold.slot, drop.began, deadline):
                deadline = max(deadline, fault.ended + notice)
        return min(deadline, drop.ended + self.config.lease)

    def dropped_and_told(self, hold: Entry, by: int) -> bool:
        return any(hold.sure <= self.told_by(hold, drop) for drop in self.drops_of(hold, by))

    def may_forget(self, start: int, end: int) -> bool:
        return any(fault.drops_results and fault.affects(fault.slot, start, end) for fault in self.faults)


def fit_together(holds: list[Entry], permits: int) -> bool:
    kinds = {hold.kind for hold in holds}
    return len(holds) <= 1 or kinds == {"shared"} or (kinds == {"permit"} and len(holds) <= permits)


def check_overlaps(history: History, holds: list[Entry], verdict: Verdict) -> None:
    holders: list[Entry] = []
    for hold in (hold for hold in holds if hold.sure):
        holders = [other for other in holders if other.sure > hold.granted] + [hold]
        if not fit_together(holders, history.config.permits):
            unexcused = [other for other in holders if not history.dropped_and_told(other, hold.granted)]
            excused = fit_together(unexcused, history.config.permits)
            (verdict.told_overlaps if excused else verdict.untold_overlaps).append(f"overlap: {holders}")


def check_tokens(history: History, holds: list[Entry], verdict: Verdict) -> None:
    alone = [hold for hold in holds if hold.kind in ALONE]
    times = [hold.granted for hold in alone]
    highest = list(accumulate(alone, lambda a, b: max(a, b, key=lambda hold: hold.token)))
    seen = set()
    for hold in alone:
        earlier = bisect_left(times, hold.granted)
        if earlier and highest[earlier - 1].token >= hold.token:
            # The reply for a hold that had already ended may arrive after that of a later hold.
            stale = not hold.sure or history.drops_of(hold, hold.granted)
            earlier = bisect_left(times, hold.asked) if stale else earlier
        if earlier and highest[earlier - 1].token >= hold.token:
            verdict.disordered_tokens.append(f"token out of order: {hold} after {highest[earlier - 1]}")
        elif hold.token in seen or not 0 < hold.token < 2**63:
            verdict.disordered_tokens.append(f"token used before, or out of range: {hold}")
        seen.add(hold.token)


def check_counter(holds: list[Entry], verdict: Verdict) -> None:
    writers: dict[int, Entry] = {}
    for hold in holds:
        if hold.wrote and writers.setdefault(hold.wrote, hold) is not hold:
            verdict.lost_updates.append(f"update lost: {hold} and {writers[hold.wrote]}")


def check_once(history: History, runs: list[Entry], answers: list[Entry], verdict: Verdict) -> None:
    """Once a run's result has been given, or an at-most-once run has begun, there must be no other."""
    by_token = {run.token: run for run in runs}
    verdict.repeated_runs += [
        f"result of no run: {answer}" for answer in answers if answer.token not in by_token
    ]
    answered = {answer.token for answer in answers}
    final = min(
        (run for run in runs if run.token in answered or run.kind == "only-run"),
        key=lambda run: run.token,
        default=None,
    )
    for run in (run for run in runs if final and run.token > final.token):
        # A store that checks the lock apart from the write lets a stale winner's result in late.
        stale = not history.config.guards_results and any(
            fault.affects(final.slot, final.asked, run.granted) for fault in history.faults
        )
        excused = stale or history.may_forget(final.asked, max(final.granted, run.granted))
        (verdict.forgotten_runs if excused else verdict.repeated_runs).append(
            f"run again: {run} after {final}"
        )


def measure_takeovers(history: History) -> list[int]:
    """From the killing or freezing of an exclusive holder until another client has its key, unaided."""
    stops = [fault for fault in history.faults if fault.name in ("kill", "freeze")]
    takeovers = []
    for holds in history.holds.values():
        for hold, successor in pairwise(holds):
            unaided = hold.slot != successor.slot and not 0 < hold.finished < successor.granted
            if hold.kind == "exclusive" and unaided:
                causes = [fault for fault in stops if fault.affects(hold.slot, hold.sure, successor.granted)]
                takeovers += [successor.granted - fault.began for fault in causes[:1] if hold.sure]
    return sorted(takeovers)


def measure_recoveries(history: History) -> list[int]:
    """From each fault's end until its client gets a grant; after a server fault, until any client does."""
    calls = defaultdict(list)
    for holds in history.holds.values():
        for hold in holds:
            calls[hold.slot].append(hold.granted)
            calls[SERVERS].append(hold.granted)
    for times in calls.values():
        times.sort()
    recoveries = []
    for fault in history.faults:
        times = calls[fault.slot]
        index = bisect_right(times, fault.ended)
        if index < len(times) and not any(
            other is not fault and other.slot == SERVERS and other.affects(SERVERS, fault.ended, times[index])
            for other in history.faults
        ):
            recoveries.append(times[index] - fault.ended)
    return sorted(recoveries)


def judge(text: str) -> Verdict:
    history = History(text)
    verdict = Verdict(sum(map(len, history.holds.values())), len(history.faults), left_behind=history.left)
    for key in sorted({*history.holds, *history.answers}):
        holds = history.holds[key]
        check_overlaps(history, holds, verdict)
        check_tokens(history, holds, verdict)
        check_counter(holds, verdict)
        check_once(history, holds, history.answers[key], verdict)
    verdict.takeovers = measure_takeovers(history)
    verdict.recoveries = measure_recoveries(history)
    return verdict


if __name__ == "__main__":
    violations = judge(Path(sys.argv[1]).read_text()).violations()
    print("\n".join(violations) or "Every promise was kept.")
    sys.exit(bool(violations))
