import json
import subprocess
import sys

import numpy as np
import pytest
from gui.recordings import opened
from live.rigs import Hand, noisy, until
from measdenoise_gui.model.exports import Progress, export_hdf5
from measdenoise_gui.model.live.rings import RingPyramid
from numpy.testing import assert_allclose, assert_array_equal

import measdenoise as md

pytest.importorskip("PyQt5.QtWidgets", exc_type=ImportError)

from measdenoise_gui.live.window import LiveWindow
from PyQt5.QtCore import QPoint, Qt

GROUP = md.Group("rig", ("<b>a</b>", "b"), ("V", "V"), 1000.0)


@pytest.mark.parametrize("seed", range(5))
def test_ring_envelopes_are_the_extremes_of_what_was_appended(seed):
    rng, pyramid, whole, at = np.random.default_rng(seed), RingPyramid(2, 64), np.full((2, 2**20), np.nan), 0
    for _ in range(60):
        at += int(rng.choice([0, 0, 1, 5, 70, 3000]))
        block = rng.normal(size=(2, rng.choice([1, 3, 8, 50, 900])))
        whole[:, at : at + block.shape[1]] = block
        pyramid.append(at, block)
        at += block.shape[1]
        start = max(at - int(rng.choice([10, 400, 10**5])), 0)
        first, size, low, high = pyramid.envelope(start, at, [1], 50)
        bins = whole[1, first : first + size * low.shape[1]].reshape(-1, size)
        assert first <= start
        assert np.isfinite(whole[1, first + bins.size : at]).sum() < 2 * size
        assert_array_equal([low[0], high[0]], [np.fmin.reduce(bins, 1), np.fmax.reduce(bins, 1)])


@pytest.fixture
def live(qtbot):
    hand = Hand()
    monitor = md.Monitor(hand, method="gcv", limits=[md.Limit("b", high=20)], stale_after=60)
    window = LiveWindow(monitor)
    qtbot.addWidget(window)
    with monitor:
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        yield window, hand


def cell(window, row, column):
    return window.table.rows.index(row, column).data()


def pixels_of(window, role):
    image = window.plots.grab().toImage()
    pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint32).reshape(image.height(), -1)
    return np.nonzero(pixels[40:] == window.plots.lanes[0].theme.colour(role).rgb())[1]


def test_final_and_provisional_values_are_drawn_apart_with_readouts_and_alarms(live, qtbot):
    window, hand = live
    y = noisy(2, 20_000)
    y[1, -500:] += 30
    hand.give(md.Block(GROUP, y[:, :12_000]), md.Block(GROUP, y[:, 12_400:], lost=400))
    qtbot.waitUntil(
        lambda: cell(window, 1, 5) == "HIGH" and "b is above 20 V" in window.alarms.item(0).text(), timeout=30_000
    )
    qtbot.waitUntil(lambda: len(pixels_of(window, "denoised")) > 100)
    final, provisional = pixels_of(window, "denoised"), pixels_of(window, "provisional")
    assert final.max() <= provisional.min() + 2
    assert provisional.max() > window.plots.width() - 20
    assert (cell(window, 0, 0), cell(window, 0, 4)) == ("<b>a</b>", "400")
    assert float(cell(window, 0, 1).split(" ± ")[0]) == pytest.approx(5 + 3 * np.sin(19_999 / 60), abs=0.6)
    assert float(cell(window, 0, 2).removesuffix(" mV")) == pytest.approx(300, rel=0.2)


def test_pausing_scrolling_back_and_choosing_channels(live, qtbot):
    window, hand = live
    plots, view = window.plots, window.view
    hand.give(md.Block(GROUP, noisy(2, 60_000)))
    qtbot.waitUntil(lambda: plots.shown[1] > 59 and cell(window, 1, 0) == "b", timeout=30_000)
    qtbot.keyClick(window, Qt.Key_Space)
    hand.give(md.Block(GROUP, noisy(2, 10_000)))
    qtbot.waitUntil(lambda: view.extent()[1] > 69)
    assert view.range() == pytest.approx((50, 60), abs=0.01)
    qtbot.keyClick(window, Qt.Key_Left)
    qtbot.waitUntil(lambda: plots.shown == pytest.approx((48, 58), abs=0.05))
    qtbot.wait(300)
    qtbot.mouseClick(window.scroll_bar, Qt.LeftButton, pos=QPoint(40, 5))
    assert view.range() == pytest.approx((38, 48), abs=0.05)
    qtbot.keyClick(window, Qt.Key_End)
    qtbot.keyClick(window, Qt.Key_Minus)
    qtbot.waitUntil(lambda: plots.shown == pytest.approx((50, 70), abs=0.05))
    first = window.table.visualRect(window.table.rows.index(0, 0))
    qtbot.mouseClick(window.table.viewport(), Qt.LeftButton, pos=first.center())
    qtbot.waitUntil(lambda: [lane.title for lane in plots.lanes if lane.isVisible()] == ["b (V)"])


def test_the_plots_go_on_after_a_clock_is_set_back_and_follow_replaced_channels(live, qtbot):
    window, hand = live
    timed, t = md.Group("rig", ("a",), timed=True, time_units="s"), np.arange(100.0)
    hand.give(md.Block(timed, noisy(1, 100), t + 500), md.Block(timed, noisy(1, 100), t))
    qtbot.waitUntil(lambda: window.view.extent()[1] == 198, timeout=30_000)
    for group in (GROUP, timed):
        hand.give(md.Block(group, noisy(len(group.channels), 100), t + 100))
        qtbot.waitUntil(lambda group=group: tuple(lane.name for lane in window.plots.lanes) == group.channels)


def test_a_notice_can_be_dismissed_until_another_comes(live, qtbot):
    window, hand = live
    hand.give(md.Notice("skipped a greeting", 1), md.Block(GROUP, noisy(2, 9)))
    qtbot.waitUntil(lambda: window.notice.label.text() == "skipped a greeting")
    qtbot.mouseClick(window.notice.dismiss, Qt.LeftButton)
    qtbot.wait(400)
    assert not window.notice.isVisible()
    hand.give(md.Notice("skipped more", 1))
    qtbot.waitUntil(window.notice.isVisible)


def test_a_recording_keeps_its_names_and_can_be_denoised_afresh(session, tmp_path):
    y = noisy(1, 500)
    md.Monitor(Hand(md.Block(md.Group("g", ("oven",), rate=10), y), Hand.END), record=tmp_path / "live.h5").run()
    assert opened(session, tmp_path / "live.h5").name == "oven"
    session.choose(session.choices.changed(method="gcv"))
    export_hdf5(session.recipe(), tmp_path / "again.h5", Progress())
    (channel,) = md.read_result(tmp_path / "again.h5").channels
    assert_allclose(channel.denoised.read(), md.denoise(y[0], method="gcv").values, atol=1e-3)
    export_hdf5(session.recipe(everything=True), tmp_path / "all.h5", Progress())
    assert [each.name for each in md.read_result(tmp_path / "all.h5").channels] == [channel.name]


def test_the_viewer_opens_a_recording_while_it_grows(session, tmp_path):
    path = tmp_path / "out.h5"
    arguments = ["monitor", "sim://?rate=20000", "--method=gcv", "--headless", "--interval=0.1", "--record", path]

    def length():
        before = session.document
        session.open(path)
        until(
            lambda: (
                session.tick() is not None and (session.message or session.document is not before) and not session.busy
            )
        )
        assert session.message is None
        return session.tracks[0].channel.samples

    with subprocess.Popen([sys.executable, "-m", "measdenoise", *arguments], stdout=subprocess.PIPE) as process:
        try:
            counts = (
                line["channels"][0]["samples"] for line in map(json.loads, process.stdout) if line.get("channels")
            )
            next(count for count in counts if count > 25_000)
            first = length()
            next(count for count in counts if count > first + 25_000)
            assert 0 < first < length()
        finally:
            process.kill()
    assert session.document.is_result
