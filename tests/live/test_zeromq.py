import json

import numpy as np
import pytest
from live.rigs import Hand, free_port, laid_out, noisy, until, watch
from numpy.testing import assert_array_equal

import measdenoise as md
from measdenoise.live import frames
from measdenoise.live.sources import zeromq  # noqa: F401  # before a test lowers the limit that it reads

zmq = pytest.importorskip("zmq")

HEADER = {"version": 1, "sequence": 0, "channels": 2, "dtype": "int16", "rate": 1000}


def frame(count=10, **changes):
    """As the docs specify it, without the project's encoder."""
    return [json.dumps(HEADER | changes).encode(), np.arange(2 * count, dtype="<i2").tobytes()]


@pytest.fixture
def publish():
    context, sockets = zmq.Context(), []

    def bind(port):
        socket = context.socket(zmq.XPUB)  # a publisher that tells when somebody has subscribed
        socket.rcvtimeo = 30_000
        socket.bind(f"tcp://127.0.0.1:{port}")
        sockets.append(socket)
        socket.recv()
        return socket

    yield bind
    context.destroy(0)


def test_losses_bad_frames_and_a_restart(publish, monkeypatch):
    monkeypatch.setattr(frames, "LARGEST_FRAME", 2**16)
    bad = [
        [b"hello"],
        [b"\x80\x04pickle", b""],
        [b"[" * 50_000, b""],
        [b"[1]", b""],
        [frame()[0], b"odd"],
        [*frame(), b"short"],
        frame(2**15),
        *(frame(**change) for change in ({"version": 2}, {"sequence": -1}, {"sequence": "1"}, {"dtype": "object"})),
        *(frame(**change) for change in ({"channels": 10**9}, {"channels": [1, 2]}, {"rate": 0}, {"units": ["V"]})),
        frame(name=["x"]),
        frame(name="a\0"),
        frame(units="\ud800"),
    ]
    port = free_port()
    monitor, seen = watch(f"zmq://127.0.0.1:{port}", stale_after=0.2)
    with monitor:
        socket = publish(port)
        for parts in (frame(sequence=500), *bad, frame(sequence=510), frame(sequence=527)):
            socket.send_multipart(parts)
        until(lambda: seen.received == 30)
        status = monitor.status()
        assert (status.skipped, status.channels[0].lost, status.channels[1].name) == (len(bad), 7, "ch[1]")
        socket.close(0)
        until(lambda: monitor.status().state == "stale")
        socket = publish(port)
        until(lambda: socket.send_multipart(frame()) or seen.received > 30)
    assert_array_equal(laid_out(seen.raws)[1, 18:29], [17, 19, *[np.nan] * 7, 1, 3])
    assert monitor.status().channels[0].lost > 100


def test_final_values_are_published_on_loopback_for_another_monitor():
    group, port, hand = md.Group("rig", ("x", "y"), ("V", None), None, True, "s"), free_port(), Hand()
    y, t = noisy(2, 40_000), np.arange(40_000) / 50
    first, sent = watch(hand, publish=f"zmq://{port}", latency=0)
    second, got = watch(f"zmq://{port}")
    with first, second:
        assert first._audience.listeners[1]._socket.last_endpoint == f"tcp://127.0.0.1:{port}".encode()
        with pytest.raises(md.OutputError, match="in use"):
            md.Monitor("sim://", publish=f"zmq://{port}").start()
        times = iter(range(-(10**6), 0))
        until(lambda: hand.give(md.Block(group, y[:, :1], [next(times) / 50])) or got.received)
        hand.give(md.Block(group, y, t))
        until(lambda: got.raws[-1].t[-1] == t[-1])
    assert got.raws[0].group == group
    assert_array_equal(laid_out(got.raws)[:, -40_000:], laid_out(sent.finals)[:, -40_000:])


def test_a_missing_timestamp_is_published_as_nan():
    port, group, hand = free_port(), md.Group("g", ("a",), timed=True, time_units="ms"), Hand()
    second, got = watch(f"zmq://{port}")
    with watch(hand, publish=f"zmq://{port}", latency=0)[0], second:
        until(lambda: hand.give(md.Block(group, [[1.0, 2.0]], np.array([5, np.iinfo(np.int64).min]))) or got.raws)
    assert_array_equal(got.raws[0].t[:2], [5, np.nan])
