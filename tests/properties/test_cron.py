"""The cron arithmetic against an independent one: croniter for the fields, and zoneinfo for the zones."""

import ctypes
import os
import random
import shutil
import subprocess
import zoneinfo
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from croniter import croniter

LIBRARY = ctypes.CDLL(str(Path(os.environ["ONELOCK_BUILD"]) / "lib/libonelock.so"))
for function in (LIBRARY.onelock_cron_next, LIBRARY.onelock_cron_latest):
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_int64), ctypes.c_int64

# Changes of 30 minutes and of 2 hours, at midnight, in the south, and one with a negative daylight offset.
UNUSUAL_ZONES = [
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "America/Havana",
    "America/Santiago",
    "America/Nuuk",
    "Europe/Dublin",
    "Asia/Jerusalem",
    "Africa/Casablanca",
    "Pacific/Chatham",
    "Europe/Berlin",
]
ZONES = sorted(zoneinfo.available_timezones() - {"localtime"})
DAY = 86400


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 508))


def parse(expression, zone="UTC"):
    cron, error = ctypes.c_void_p(), Error()
    if LIBRARY.onelock_cron_parse(
        expression.encode(), zone.encode(), ctypes.byref(cron), ctypes.byref(error)
    ):
        raise ValueError(error.message.decode())
    return cron


def times_between(expression, zone, start, end):
    cron, times = parse(expression, zone), [start]
    while (time := LIBRARY.onelock_cron_next(cron, times[-1] * 1000) // 1000) <= end:
        assert LIBRARY.onelock_cron_latest(cron, time * 1000) == time * 1000
        before = LIBRARY.onelock_cron_latest(cron, time * 1000 - 1) // 1000
        assert before == times[-1] if len(times) > 1 else before <= start
        times.append(time)
    LIBRARY.onelock_cron_free(cron)
    return times[1:]


def wall_clock(time, zone):
    return datetime.fromtimestamp(time, zone).replace(tzinfo=None)


def moments_of(local, zone):
    """None in a skipped hour, and two in a repeated one."""
    both = {int(local.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1)}
    return sorted(time for time in both if wall_clock(time, zone) == local)


def expected_times(expression, zone, start, end):
    is_fixed = not any(field.startswith("*") for field in expression.split()[:2])
    times = set()
    matches = croniter(expression, wall_clock(start - DAY, UTC))
    while (local := matches.get_next(datetime)) < wall_clock(end + DAY, UTC):
        while is_fixed and not moments_of(local, zone):
            local += timedelta(minutes=1)
        times.update(moments_of(local, zone)[: 1 if is_fixed else 2])
    return sorted(time for time in times if start < time <= end)


def random_field(rng, least, most, star_steps=True):
    first = rng.randint(least, most - 1)
    last = rng.randint(first + 1, most - (most > first + 1))
    forms = [f"{first}", f"{first}-{last}", f"{first}-{last}/{rng.randint(2, 4)}", f"{first},{last}"]
    return rng.choice([*forms, "*", *([f"*/{rng.randint(2, most // 2)}"] if star_steps else [])])


def near_a_change(rng, zone):
    time = rng.randrange(946684800, 4102444800)  # from 2000 to 2100, so that most need the zone's rule
    offset = datetime.fromtimestamp(time, zone).utcoffset()
    days = (day for day in range(370) if datetime.fromtimestamp(time + day * DAY, zone).utcoffset() != offset)
    return time + next(days, 0) * DAY


def check_around_changes(seed, zones, rounds):
    rng = random.Random(seed)
    for _ in range(rounds):
        name = rng.choice(zones)
        zone = zoneinfo.ZoneInfo(name)
        minute = rng.choice(["0", "30", "15,45", "*/20", "59"])
        expression = f"{minute} {rng.choice(['*', '*/2', '0', '1', '2', '3', '0-3', '23'])} * * *"
        end = near_a_change(rng, zone) + DAY
        window = (end - 3 * DAY, end)
        assert times_between(expression, name, *window) == expected_times(expression, zone, *window), name


def test_daylight_saving_in_every_kind_of_zone():
    check_around_changes(1, UNUSUAL_ZONES, 400)
    check_around_changes(2, [zone for zone in ZONES if zone not in ("Pacific/Apia", "Pacific/Fakaofo")], 400)


def test_zone_files_that_leave_most_years_to_their_rule(tmp_path, monkeypatch):
    zic = shutil.which("zic", path="/usr/sbin:/usr/bin")
    subprocess.run([zic, "-b", "slim", "-d", tmp_path, "/usr/share/zoneinfo/tzdata.zi"], check=True)
    monkeypatch.setenv("TZDIR", str(tmp_path))
    check_around_changes(
        3, ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Jerusalem"], 200
    )


def test_the_five_fields():
    rng = random.Random(4)
    compared = 0
    for _ in range(300):
        # croniter differs from cron where a day field starts with * and has a step.
        days = [random_field(rng, 1, 28, False), random_field(rng, 1, 12), random_field(rng, 0, 6, False)]
        expression = " ".join([str(rng.randrange(60)), random_field(rng, 0, 23), *days])
        start = rng.randrange(946684800, 4102444800)
        window = (start, start + 45 * DAY)
        times = times_between(expression, "UTC", *window)
        assert times == expected_times(expression, UTC, *window), expression
        compared += len(times)
    assert compared > 5000


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("@daily", "0 0 * * *"),
        (" @Weekly\n", "0 0 * * 0"),
        ("0\t3  * * 7", "0 3 * * 0"),
        ("00 03 ? JAN-March Mon-Fri", "0 3 * 1-3 1-5"),
        ("0 0 * * sat-sun", "0 0 * * 0,6"),
        ("5/20 */24 * * *", "5,25,45 0 * * *"),
    ],
)
def test_other_ways_to_write_it(typed, plain):
    assert times_between(typed, "utc", 0, 100 * DAY) == times_between(plain, "UTC", 0, 100 * DAY) != []


def test_a_day_field_that_starts_with_a_star_needs_both_days_to_match():
    days = [wall_clock(time, UTC) for time in times_between("0 0 */2 * 1", "UTC", 0, 400 * DAY)]
    assert days and all(day.day % 2 == 1 and day.weekday() == 0 for day in days)


@pytest.mark.parametrize(
    ("expression", "zone", "cause"),
    [
        ("0 0 3 * * *", "UTC", "seconds"),
        ("CRON_TZ=UTC 0 3 * * *", "UTC", "time zone"),
        ("@reboot", "UTC", "five fields"),
        ("", "UTC", "five fields"),
        ("*/90 * * * *", "UTC", "minute"),
        ("0 24 * * *", "UTC", "hour"),
        ("0 22-2 * * *", "UTC", "rising"),
        ("0 0 L * *", "UTC", "day of the month"),
        ("0 0 1, * *", "UTC", "day of the month"),
        ("0 0 30 2 *", "UTC", "does not exist"),
        ("@daily", "europe/berlin", "capitals"),
        ("@daily", "Europe", "no time zone"),
        ("@daily", "", "no time zone"),
        ("@daily", "../../../etc/passwd", "no time zone"),
        ("@daily", "localtime", "differs between hosts"),
    ],
)
def test_a_mistake_is_named(expression, zone, cause):
    with pytest.raises(ValueError, match=cause):
        parse(expression, zone)
