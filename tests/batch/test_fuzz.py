"""Seeded fuzzing of what users and files write: it is read rightly or refused clearly. FUZZ_ROUNDS=100 goes deeper."""

import argparse
import math
import os
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
import tomli_w
from hdf5.layouts import SECONDS, N, build, noisy

import measdenoise as md
from measdenoise.batch.options import FILE_KEYS, Options
from measdenoise.batch.planning.plan import make_plan
from measdenoise.batch.planning.selection import select
from measdenoise.batch.planning.time_range import check_time_range
from measdenoise.cli.run import sample_range, time_range
from measdenoise.data import conventions, units
from measdenoise.data.patterns import Patterns
from measdenoise.io.opening import open_file

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
SCRAPS = [*"[]:,/*?.-+eE_ \t\n\0()=\"'\\T0159µ²٣−\udc80", "inf", "nan", "1e999", "9" * 30, " since ", "Z"]
VALUES = [True, False, 0, 1, 2, -1, 1.0, 2.0, 50, 50.0, 64, 0.5, 1e-320, 1e308, 10**400, math.inf, math.nan]
VALUES += ["", "gcv", "loo", "s", "time", "y[:,1]", "y[1:,0]", "a\0b", "1,5", "2024-03-05", datetime(2024, 3, 5)]
VALUES += [[], [0, 64], [64, 0], [-math.inf, 1], [False, True], ["y"], [[]], [[1, 1]], [[1], 2], {}, {"y": 1}]


@pytest.fixture
def draw():
    return random.Random(0)


def mutants(draw, seeds, count):
    for _ in range(count * ROUNDS):
        text = draw.choice(seeds)
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(text))
            text = text[:at] + draw.choice([*SCRAPS, "", ""]) + text[at + draw.randint(0, 2) :]
        yield text


@pytest.fixture
def capture(tmp_path):
    contents = {"y": noisy(N, 3), "y@columns": ["a", "b", "c"], "g/z[0]": noisy(), "time": SECONDS}
    return build(tmp_path / "in.h5", contents | {"time@units": "s since 2024-03-05"})


def test_names_select_channels_or_are_refused(draw, capture):
    contents = open_file(capture)
    for name in mutants(draw, ["y[:,2]", "/g/z[0]", "*[:,1]", "g/*", "y[0:5]", "?"], 2000):
        with suppress(md.ChannelError):
            chosen, _ = select(contents, [name])
            assert chosen
            assert {channel.group for channel in chosen} <= set(contents.groups)


def test_a_name_for_timestamps_is_never_blamed_on_the_file(draw, capture):
    for name in ["y[1:,0]", *mutants(draw, ["y[:,2]", "/time"], 40)]:
        with suppress(md.SettingsError):
            assert not any(entry.fault for entry in md.Preview(time=name).contents(capture).skipped)


def test_patterns_match_as_documented(draw):
    def matches(pattern, name):
        if pattern[:1] == "*":
            return any(matches(pattern[1:], name[cut:]) for cut in range(len(name) + 1))
        return pattern[0] in ("?", name[0]) and matches(pattern[1:], name[1:]) if pattern and name else pattern == name

    for _ in range(3000 * ROUNDS):
        pattern, name = ("".join(draw.choices("ab[]!-^\\\n" + wild, k=draw.randint(1, 4))) for wild in ("***??", "*"))
        assert bool(Patterns([pattern]).matching([name])) == matches(pattern, name), (pattern, name)


def test_a_quantity_is_its_number_and_unit_or_nothing(draw):
    for text in mutants(draw, ["10 kHz", "2.5e-3 s", "1,000 Hz", "44100", ".5MS/s", "1 000 sps"], 3000):
        number, unit = units.split_quantity(text)
        if not math.isnan(number):
            assert number == float(text.strip().removesuffix(unit))
            if units.hertz_per(unit) or units.seconds_per(unit):
                assert not any(letter in unit.partition(" since ")[0] for letter in "0,."), text
    assert math.isnan(units.split_quantity("1" + " " * 99 + "kHz")[0])


def test_dates_in_every_spelling(draw):
    for _ in range(2000 * ROUNDS):
        minutes = draw.choice([0, 0, 60, -360, 330, -570, 840])
        at = datetime.fromtimestamp(0, timezone(timedelta(minutes=minutes))) + timedelta(seconds=draw.randrange(2**32))
        sign, (hours, rest) = "+-"[minutes < 0], divmod(abs(minutes), 60)
        zones = [f"{sign}{hours:02}:{rest:02}", f" {sign}{hours:02}{rest:02}", f" {sign}{hours}:{rest:02}"]
        zones += [] if minutes else ["", "Z", " UTC", " 0:00", " utc"]
        days = [f"{at:%Y-%m-%dT%H:%M:%S}", f"{at.year}-{at.month}-{at.day}  {at.hour}:{at.minute}:{at.second}.0"]
        assert units.parse_date(draw.choice(days) + draw.choice(zones)) == at


def test_a_damaged_date_is_not_read_as_another(draw):
    for text in mutants(draw, ["2024-03-05T08:10:20+01:00", "9999-12-31T23:59:59-12:00", "0001-01-01 00:00Z"], 3000):
        if (read := units.parse_date(text)) is not None:
            with suppress(ValueError):  # CF's spellings are not all ISO's
                strict = datetime.fromisoformat(text)
                if text[10:11] in ("T", " "):
                    assert abs(read - strict.replace(tzinfo=strict.tzinfo or UTC)).total_seconds() < 1e-5, text
    assert [units.parse_date(f"2024-03-05 {time}") for time in ("25:00", "8:61", "8:00:99", "8:00 +25")] == [None] * 4


def test_ranges_are_ordered_or_refused(draw):
    for text in mutants(draw, ["2.5:10", "60:", "-0.5:2", "2024-03-05T08:00/2024-03-06", "/2024-03-06T00:00Z"], 3000):
        with suppress(argparse.ArgumentTypeError):
            assert tuple(map(float, sample_range(text))) == time_range(text)
        with suppress(argparse.ArgumentTypeError, md.SettingsError):
            start, stop = check_time_range(time_range(text))
            assert type(start) is not type(stop) or start < stop


def test_settings_that_load_also_save_and_run(draw, capture, tmp_path):
    path, ran = tmp_path / "settings.toml", 0
    tables = [{key: value} for key in FILE_KEYS for value in VALUES]
    for table in tables if ROUNDS > 1 else draw.sample(tables, 250):
        path.write_text(tomli_w.dumps({"method": "gcv"} | draw.choice([table, {"overrides": {"y": table}}])), "utf-8")
        with suppress(md.MeasdenoiseError):
            keywords = md.load_settings(path)
            md.save_settings(path, keywords)
            assert Options(md.load_settings(path)).general.settings == Options(keywords).general.settings
            output = md.denoise_file(capture, overwrite=True, **keywords).output
            assert all(np.isfinite(each.denoised.read()).all() for each in md.read_result(output).channels), table
            ran += 1
    assert ran > 10


def test_damaged_settings_are_refused_clearly(draw, capture, tmp_path):
    path = tmp_path / "settings.toml"
    intact = 'smoothing = 1.5\nchannels = ["y*"]\ntime_range = [1, inf]\n[overrides."y[:,2]"]\nnoise = [[1, 2]]\n'
    for text in [
        *mutants(draw, [intact], 300),
        "a = " + "[" * 10**5,
        "a" + ".a" * 10**5 + " = 1",
        "a = " + "9" * 10**5,
    ]:
        path.write_bytes(text.encode("utf-8", "surrogateescape"))
        try:
            make_plan(capture, Options(md.load_settings(path)), follow_links=False, timeout=None)
        except md.MeasdenoiseError as error:
            assert len(str(error)) < 700  # noqa: PT017


@pytest.mark.parametrize("scrap", [" ", "1", "A", "[", "[:", "*a", "/", ", "])
def test_long_text_costs_no_more_than_its_length(tmp_path, scrap):
    """A parser that takes quadratic time would not finish."""
    text = scrap * 300_000 + "!"
    parsers = (units.split_quantity, units.parse_date, units.is_time_unit, conventions.key, conventions.is_time_name)
    for parse in parsers:
        parse(text)
    table = np.rec.fromarrays([noisy(), noisy()], names="a,b")
    path = build(tmp_path / "in.h5", {"log": table, "log@units": text, "log@fs": text})
    assert [(channel.units, channel.rate) for channel in md.list_channels(path)] == [(None, None)] * 2
    with pytest.raises((md.ChannelError, md.SettingsError)):
        select(open_file(path), [text])
