import gzip
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
from live.rigs import Hand, laid_out, noisy, streamed, until, watch
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md
from measdenoise.cli import main, monitor_report
from measdenoise.io.hdf5.opening import open_input
from measdenoise.live.backlog import Backlog

MONITOR = [sys.executable, "-m", "measdenoise", "monitor", "--method", "gcv"]


@contextmanager
def command(*arguments, **keywords):
    with subprocess.Popen([*MONITOR, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **keywords) as process:
        try:
            yield process
        finally:
            process.kill()


def samples_reported(process, least):
    for line in map(json.loads, process.stdout):
        if line["type"] == "status" and line["channels"] and line["channels"][0]["samples"] >= least:
            return line["channels"][0]["samples"]
    raise AssertionError("the monitor ended early")


def test_a_recording_is_a_result_with_its_raw_data(tmp_path):
    mixed = md.Group("rig", ("a", "b/c", "heat"), ("V", "V", "K"), 50.0)
    late = md.Group("log", ("p",), timed=True, time_units="ms")
    y, t = noisy(3, 9000), np.arange(200) * 7
    events = md.Block(mixed, y[:, :4000]), md.Block(mixed, y[:, 4500:], lost=500), md.Block(late, y[:1, :200], t)
    monitor, seen = watch(Hand(*events, Hand.END), record=tmp_path / "out.h5", std=True, derivative=1)
    monitor.run()
    y[:, 4000:4500] = np.nan
    result, expected = md.read_result(tmp_path / "out.h5"), streamed(y, rate=50, std=True, derivative=1)
    *three, log = sorted(result.channels, key=lambda channel: channel.denoised.units or "", reverse=True)
    assert [(each.denoised.label or each.name, each.denoised.units) for each in three] == [
        ("a", "V"),
        ("b/c", "V"),
        ("heat", "K"),
    ]
    for row, channel in enumerate(three):
        assert_array_equal(result.raw(channel).read(), y[row])
        assert_array_equal(channel.denoised.read(), laid_out(seen.finals, "rig")[row])
        assert_allclose(channel.std.read(), expected.std[row], atol=3e-4)
        assert_array_equal(channel.read_flags(), expected.flags[row])
        assert_allclose(channel.read_diagnostics().noise, expected.diagnostics.noise[row], rtol=1e-3)
    assert (three[0].denoised.rate, three[0].derivative.units, log.denoised.time_units) == (50, "V/s", "ms")
    assert_array_equal(log.denoised.read_time(), t)
    with h5py.File(tmp_path / "out.h5") as file:
        assert_allclose(file["entry/heat/time"], np.arange(9000) / 50)


def test_a_run_on_a_recording_starts_from_its_raw_samples(tmp_path):
    packed = Path(__file__).with_name("written_by_0.1.0") / "recording.h5.gz"
    (tmp_path / "live.h5").write_bytes(gzip.decompress(packed.read_bytes()))
    md.denoise_file(tmp_path / "live.h5", tmp_path / "again.h5")
    first, again = (md.read_result(tmp_path / name).channels for name in ("live.h5", "again.h5"))
    for before, after in zip(first, again, strict=True):
        assert_allclose(after.denoised.read(), md.denoise(before.raw_copy.read()).values, atol=1e-3)
        assert_allclose(after.denoised.read_time(), before.denoised.read_time())
        assert after.denoised.units == before.denoised.units


def test_a_recording_written_by_version_0_1_0_opens_whole(tmp_path):
    packed = Path(__file__).with_name("written_by_0.1.0") / "recording.h5.gz"
    (tmp_path / "old.h5").write_bytes(gzip.decompress(packed.read_bytes()))
    result = md.read_result(tmp_path / "old.h5")
    assert (result.settings["method"], result.settings["std"], result.settings["derivative"]) == ("adaptive", True, 1)
    found = {channel.denoised.label or channel.name: channel for channel in result.channels}
    expected = {  # the unit, the sums of the raw values, the denoised ones, their errors and slopes; the noise
        "a": ("V", [42.61, 42.051114, 7.740615, 21.820666, 0.108363]),
        "b": ("V", [333.12, 333.602802, 6.969624, 17.141145, 0.103828]),
        "heat": ("K", [622.71, 622.841018, 7.106885, 23.559901, 0.092994]),
        "p": (None, [27.61, 27.627879, 1.245066, 143.744098, 0.078562]),
    }
    assert found.keys() == expected.keys()
    for name, (unit, numbers) in expected.items():
        channel = found[name]
        arrays = result.raw(channel), channel.denoised, channel.std, channel.derivative
        sums = [np.nansum(array.read()) for array in arrays]
        assert_allclose([*sums, channel.read_diagnostics().noise[0]], numbers, atol=1e-6)
        assert channel.denoised.units == unit
    assert_array_equal(np.flatnonzero(found["a"].read_flags() & md.Flag.MISSING), range(100, 110))
    assert (found["heat"].denoised.rate, found["p"].denoised.time_units) == (50, "ms")
    assert_array_equal(found["p"].denoised.read_time(), 7 * np.arange(40))


def test_a_log_is_not_appended_to_data(tmp_path, capsys):
    h5py.File(tmp_path / "data.h5", "w").close()
    assert main(["monitor", "sim://", "--headless", "--log", str(tmp_path / "data.h5")]) == 1
    assert "a log is text" in capsys.readouterr().err


def test_a_slow_reader_of_values_misses_none(monkeypatch):
    written = []
    monkeypatch.setattr(monitor_report, "Backlog", lambda: Backlog(2**10))
    monkeypatch.setattr("builtins.print", lambda text, **_: time.sleep(0.05) or written.append(text))
    source = Hand(*(md.Block(md.Group(f"g{at}", ("a",)), noisy(1, 500)) for at in range(8)), Hand.END)
    monitor_report.report(md.Monitor(source, method="gcv"), None, 60, with_values=True)
    lines = map(json.loads, "".join(written).splitlines())
    assert sum(len(line["values"][0]) for line in lines if line["type"] == "values") == 8 * 500


def test_a_recording_replaces_neither_a_file_nor_its_source(tmp_path):
    (tmp_path / "old.h5").write_text("precious")
    with pytest.raises(md.OutputError, match="exists already"):
        md.Monitor("sim://", record=tmp_path / "old.h5").start()
    for name in ("old.h5", "not yet.h5"):
        with pytest.raises(md.OutputError, match="choose another name"):
            md.Monitor(tmp_path / name, record=tmp_path / name, overwrite=True).start()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_recording_can_be_read_while_it_grows_and_after_a_kill(tmp_path):
    path = tmp_path / "out.h5"
    with command("sim://?rate=10000", "--headless", "--interval", 0.05, "--record", path) as process:
        samples_reported(process, 12_000)
        early = md.read_result(path).channels[0].raw_copy.read()
        arrived = samples_reported(process, 25_000)
    channel = md.read_result(path).channels[0]
    raw, denoised = channel.raw_copy.read(), channel.denoised.read()
    assert 0 < len(early) < arrived - 10_000 <= len(raw)
    assert_array_equal(raw[: len(early)], early)
    assert np.isfinite(raw).all()
    assert_allclose(denoised[:5000], streamed(raw, rate=10_000).values[:5000], atol=1e-3)
    assert np.isnan(denoised[-1])


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_termination_closes_the_recording_properly(tmp_path, name):
    path, log = tmp_path / "out.h5", tmp_path / "alarms.log"

    def as_a_background_job():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    arguments = "sim://", "--headless", "--interval=0.05", "--record", path, "--limit=temp*=:20", "--log", log
    with command(*arguments, preexec_fn=as_a_background_job) as process:
        samples_reported(process, 200)
        process.send_signal(signal.Signals[name])
        last = json.loads(process.stdout.readlines()[-1])
        assert (process.wait(), last["state"], last["channels"][0]["alarms"]) == (0, "ended", ["high"])
    with h5py.File(path) as file:
        assert np.isfinite(file["entry/temperature/denoised"]).sum() == last["channels"][0]["samples"]
    assert "temperature is above 20 °C" in log.read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and the size of a pipe")
@pytest.mark.parametrize("log", [(), ("--log", "/dev/stdout", "--limit=vib*=:0")])
def test_termination_ends_a_monitor_whose_output_is_not_read(tmp_path, log):
    import fcntl
    import termios

    def unread():
        return int.from_bytes(fcntl.ioctl(process.stdout, termios.FIONREAD, bytes(4)), sys.byteorder)

    with command("sim://?rate=50000", "--values", "--record", tmp_path / "out.h5", *log) as process:
        process.stdout.readline()
        until(lambda: unread() > 2**15)  # one line of values is more than the pipe holds
        process.terminate()
        assert process.wait(60) == 0
    with h5py.File(tmp_path / "out.h5") as file:
        assert np.isfinite(file["entry/temperature/denoised"]).sum() == len(file["entry/temperature/raw"]) > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_termination_cuts_no_line_and_keeps_the_values_for_a_reader_that_goes_on():
    with command("sim://?rate=50000&channels=1", "--values") as process:
        begun = process.stdout.read(20_000)
        process.terminate()
        *lines, last = map(json.loads, (begun + process.stdout.read()).splitlines())
    assert sum(len(line["values"][0]) for line in lines if line["type"] == "values") == last["channels"][0]["samples"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs flock")
def test_no_route_locks_a_recording_that_is_being_written(tmp_path):
    import fcntl

    path = tmp_path / "out.h5"
    with command("sim://?rate=10000", "--headless", "--interval", 0.05, "--record", path) as process:
        samples_reported(process, 12_000)
        process.send_signal(signal.SIGSTOP)
        with path.open("rb") as rival:
            fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)  # any attempt to lock it now fails
            assert md.read_result(path).channels[0].raw_copy.read().size
            assert md.denoise_file(path, method="gcv")
            assert main(["info", str(path)]) == 0
            for address in (path, f"replay://{path}?speed=inf"):
                monitor, seen = watch(address)
                with monitor:
                    until(lambda seen=seen: seen.received)


def test_a_recording_can_be_read_by_the_process_that_writes_it(tmp_path):
    monitor, _ = watch(Hand(md.Block(md.Group("g", ("a",)), noisy(1, 50))), record=tmp_path / "out.h5")
    with monitor:
        until(lambda: monitor.status().channels)
        with open_input(tmp_path / "out.h5") as file, open_input(tmp_path / "out.h5", growing=True) as again:
            assert "entry" in file
            assert "entry" in again


def test_a_script_that_ends_without_stopping_leaves_a_closed_recording(tmp_path):
    script = (
        "import measdenoise as md; md.Monitor('sim://?channels=8', method='gcv', record='out.h5').start().wait(0.3)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["entry/simulator_2/labels"].asstr()[()].tolist() == ["valve 1", "valve 2"]
        assert np.isfinite(file["entry/simulator_2/denoised"]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on file sizes")
def test_a_full_disk_stops_the_monitor_with_its_cause(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    arguments = "sim://?rate=50000", "--headless", "--record", tmp_path / "out.h5"
    with command(*arguments, stderr=subprocess.PIPE, preexec_fn=limit) as process:
        complaint = process.communicate(timeout=120)[1]
    assert (process.returncode, complaint) == (1, f"measdenoise: {tmp_path}/out.h5: cannot write it: File too large\n")


def test_a_pipe_gives_json_lines_that_equal_a_batch_run():
    y = noisy(2, 3000).round(4)
    text = "a,b\n" + "oops\n".join("".join(f"{a},{b}\n" for a, b in part.T) for part in np.split(y, 2, axis=1))
    with command("-", "--values", "--rate", 100, stdin=subprocess.PIPE) as process:
        lines = [json.loads(line) for line in process.communicate(text)[0].splitlines()]
    values = np.hstack([line["values"] for line in lines if line["type"] == "values"])
    assert_allclose(values, md.denoise(y, method="gcv").values, atol=3e-4)
    assert (process.returncode, lines[-1]["skipped"], lines[-1]["channels"][1]["name"]) == (0, 1, "b")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_a_terminal_gets_a_table():
    screen, terminal = os.openpty()
    demo = [sys.executable, "-m", "measdenoise", "demo", "--live", "--no-window", "--duration", "0.5"]
    assert subprocess.run(demo, stdout=terminal, env=os.environ | {"PYTHONUTF8": "1"}).returncode == 0
    *_, last = os.read(screen, 2**16).decode().split("\x1b[J")
    list(map(os.close, (screen, terminal)))
    headline, heading, first, *_ = last.splitlines()
    assert (headline, heading.split()[:3]) == ("sim://: ended", ["channel", "value", "noise"])
    assert first.startswith("temperature  24.")
