"""The checker must be able to fail: on written histories, and on a driver with a planted fault."""

import os
import subprocess
from pathlib import Path

import pytest
from check import judge


def history(*lines, left=0, guards_results=1):
    """With a lease of 3000 and a timeout of 500, so a holder must hear of a drop within 1500."""
    return judge("\n".join([f"config 3000 500 2 {guards_results}", *lines, f"left {left}"]))


def hold(granted, sure, token=0, kind="exclusive", slot=0, asked=None, wrote=0, finished=0):
    return f"{kind} 1 {slot} {asked or granted - 1} {granted} {sure} {token} {wrote} {finished}"


def test_holds_in_turn_pass():
    assert not history(hold(10, 20, 1, wrote=1), hold(30, 40, 2, wrote=2)).violations()


@pytest.mark.parametrize(
    ("kinds", "fit"),
    [
        ("exclusive exclusive", False),
        ("shared exclusive", False),
        ("shared permit", False),
        ("permit permit permit", False),
        ("permit permit", True),
        ("shared shared shared", True),
    ],
)
def test_which_holds_may_overlap(kinds, fit):
    holds = [hold(10 * n, 100, n, kind) for n, kind in enumerate(kinds.split(), 1)]
    assert (not history(*holds).untold_overlaps) == fit


@pytest.mark.parametrize(
    ("faults", "sure", "excused"),
    [
        (["fault wipe -1 100 200 1 1"], 1700, True),
        (["fault wipe -1 100 200 1 1"], 1701, False),
        (["fault restart -1 100 200 0 0"], 400, False),
        (["fault wipe -1 1 2 1 1"], 400, False),
        (["fault wipe -1 360 370 1 1"], 400, False),
        (["fault cut 0 100 200 1 0"], 400, True),
        (["fault cut 2 100 200 1 0"], 400, False),
        (["fault wipe -1 100 200 1 1", "fault stall 0 250 9000 0 0"], 3200, True),
        (["fault wipe -1 100 200 1 1", "fault stall 0 250 9000 0 0"], 3201, False),
    ],
)
def test_only_a_drop_that_was_told_in_time_excuses_an_overlap(faults, sure, excused):
    verdict = history(hold(10, sure, 1), hold(300, 350, 2, slot=1), *faults)
    assert (len(verdict.told_overlaps), len(verdict.untold_overlaps)) == (excused, not excused)


def test_tokens_must_rise():
    assert history(hold(10, 20, 2), hold(30, 40, 1, asked=5)).disordered_tokens
    assert history(hold(10, 20, 2), hold(30, 0, 1)).disordered_tokens
    assert history(hold(10, 20, 2), hold(30, 0, 2, asked=5)).disordered_tokens
    assert history(hold(10, 20, 2), hold(300, 400, 1), "fault wipe -1 100 200 1 1").disordered_tokens
    assert not history(hold(10, 20, 2), hold(30, 0, 1, asked=5)).violations()


def test_a_lost_update_and_a_leftover_are_found():
    assert history(hold(10, 20, 1, wrote=7), hold(30, 40, 2, wrote=7)).lost_updates
    assert history(left=1).violations()


def test_work_runs_again_only_if_nobody_had_its_result():
    runs = hold(10, 20, 1, "run"), hold(300, 400, 2, "run")
    answer = hold(25, 0, 1, "answer")
    assert not history(*runs, hold(500, 0, 2, "answer")).violations()
    assert history(*runs, answer).repeated_runs
    assert history(*runs, hold(500, 0, 3, "answer")).repeated_runs
    assert history(hold(10, 20, 1, "only-run"), hold(30, 40, 2, "only-run")).repeated_runs
    assert history(*runs, answer, "fault wipe -1 100 200 1 1").forgotten_runs
    assert history(*runs, answer, "fault freeze 0 100 200 0 0").repeated_runs
    assert history(*runs, answer, "fault freeze 0 100 200 0 0", guards_results=0).forgotten_runs


def test_a_takeover_is_counted_from_the_stop_of_a_holder_that_had_not_finished():
    rest = "fault freeze 0 100 5000 0 0", hold(3050, 3060, 2, slot=1)
    assert history(hold(10, 99, 1, finished=5001), *rest).takeovers == [2950]
    assert history(hold(10, 98, 1, finished=99), *rest).takeovers == []


def test_recovery_is_counted_to_the_affected_client():
    assert history("fault cut 0 1 100 0 0", hold(110, 120, 1, slot=1), hold(130, 140, 2)).recoveries == [30]


def test_a_history_that_is_cut_short_is_refused():
    with pytest.raises(ValueError, match="cut short"):
        judge("config 3000 500 2 1")


@pytest.mark.parametrize(
    ("fault", "faults", "findings"),
    [
        ("hopeful-renewal", 17, ["untold_overlaps"]),
        ("coarse-tokens", 1, ["disordered_tokens"]),
        ("stale-read", 1, ["repeated_runs"]),
    ],
)
def test_a_planted_fault_is_caught(fault, faults, findings):
    tests = Path(os.environ["ONELOCK_BUILD"]) / "tests"
    run = subprocess.run(
        [tests / "torture_runner", "redis", "1", "200", str(faults)],
        env={**os.environ, "LD_LIBRARY_PATH": str(tests / "planted"), "PLANTED_FAULT": fault},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    verdict = judge(run.stdout)
    assert all(getattr(verdict, finding) for finding in findings)
