import os
import re
import shutil

import numpy as np
import pytest
from hdf5.layouts import build, noisy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import welch

import measdenoise as md
from measdenoise.batch.report import page
from measdenoise.batch.report.doubts import doubts
from measdenoise.batch.report.profiles import BINS, Profiles

MARKUP = "<img src=x onerror=document.title=1>&amp;"
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    tone = noisy(8000) + 0.05 * np.sin(np.arange(8000))
    contents = {MARKUP: noisy(8000), f"{MARKUP}@units": "</text></svg><script>", "tone": tone, "zero": np.zeros(99)}
    build(folder / "in.h5", contents | {"@fs": 100, "blank": np.full(99, np.nan)})
    (folder / ("bad.h5" if os.name == "nt" else "<i>bad.h5")).touch()
    md.denoise_files(folder, method="gcv", overrides={"tone": {"max_bandwidth": 2}}, report=folder / "report.html")
    return folder / "report.html"


def test_doubtful_channels_come_first(report):
    text = report.read_text("utf-8")
    doubtful, little, others = (re.findall("<h3>(.*?)</h3>", part) for part in text.split("<h2>")[1:])
    assert (doubtful, little) == (["tone"], ["blank", "zero"])
    assert others == ["&lt;img src=x onerror=document.title=1&gt;&amp;amp;"]
    assert "a tone was removed" in text
    assert "Nothing was removed: the samples show no noise." in text


@pytest.mark.parametrize(("residual", "expected"), [(1.0, 1), (1e-4, 0)])
def test_a_residual_unlike_noise_is_a_doubt_unless_it_is_negligible(residual, expected):
    verdict, spectra = md.Verdict(1.0, "white", 0.5, False, ""), np.outer([2, 1, residual], np.ones(64))
    assert len(list(doubts(verdict, None, spectra, 100, False))) == expected


def test_it_opens_on_a_table_of_files_whose_links_all_lead_somewhere(report):
    text = report.read_text("utf-8")
    assert re.search("<h2.*?>(.*?)<", text)[1] == "Files"
    links = set(re.findall('href="#(.*?)"', text))
    assert len(links) == 4
    assert links <= set(re.findall('id="(.*?)"', text))


def test_in_a_browser_names_stay_text_and_nothing_is_fetched(report):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        tab, fetched = driver.chromium.launch(executable_path=chromium, args=OFFLINE).new_page(), []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto(report.as_uri())
        assert (tab.title(), fetched) == ("measdenoise report", [report.as_uri()])
        assert tab.locator("img, script, i").count() == 0
        assert tab.locator("h3").last.text_content() == MARKUP
        assert tab.locator("svg").count() == 12
        curve = tab.locator("section").first.locator("path.denoised").first.bounding_box()
        assert min(curve["width"], 4 * curve["height"]) > 200


def test_profiles_do_not_depend_on_blocks_and_match_scipy():
    raw = noisy(2, 30 * BINS, axis=1)
    whole, cut = Profiles(*raw.shape), Profiles(*raw.shape)
    whole.add(0, raw, 0 * raw)
    for start in range(0, raw.shape[1], 777):
        cut.add(start, raw[:, start : start + 777], 0 * raw[:, start : start + 777])
    assert_array_equal(cut.high[0], raw.reshape(2, BINS, 30).max(axis=-1))
    assert_array_equal(cut.low, whole.low)
    assert_allclose(whole.spectra[0][:, :-1], welch(raw, window=np.hanning(514)[1:-1])[1][:, 1:-1] / 2)


def test_beyond_the_limit_the_least_doubtful_are_only_listed(monkeypatch):
    monkeypatch.setattr(page, "MOST_PLOTS", 2)
    report = page.Report()
    panels = [page.Panel("f", f"c{weight}", "", "", False, ["?"], weight, "<svg></svg>") for weight in (1, 5, 2, 9, 3)]
    report.add(md.Outcome("f", "done"), panels)
    text = "".join(report.html())
    assert (re.findall("<h3>(.*?)<", text), re.findall(r"<td>(c\d)", text)) == (["c9", "c5"], ["c3", "c2", "c1"])
