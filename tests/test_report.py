"""The report in headless Chromium, with the network off."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from gdmaps import GradientLayout, explain

ATTACK = "</script><script>window.broken=1</script><img src=x onerror='window.broken=1'><b>$x"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    page, problems = browser.new_page(offline=True, viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))

    def open_page(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert problems == []


def on_screen(page, position):
    script = """([x, y]) => { const p = document.getElementById("picture"), l = p._fullLayout;
        const box = p.getBoundingClientRect();
        return [box.left + l.xaxis._offset + l.xaxis.d2p(x),
                box.top + l.yaxis._offset + l.yaxis.d2p(y)]; }"""
    return page.evaluate(script, list(position))


def test_hover_names_a_row_and_text_stays_text(show, case):
    frame = pd.DataFrame(
        case.X, columns=[ATTACK, *"bcde"], index=[f"{i}{ATTACK}" for i in range(300)]
    )
    labels = np.array(["plain", ATTACK])[case.y ^ (np.arange(300) == 5)]
    model = GradientLayout(random_state=0).fit(frame, labels)
    page = show(explain.report(model, frame, title=ATTACK).html)
    page.wait_for_selector("#bars td")
    room = np.sort(cdist(model.embedding_, model.embedding_))[:, 1]
    row = int(np.argmax(room * (labels == ATTACK)))  # pixels away from any other
    page.mouse.move(*on_screen(page, model.embedding_[row]))
    hover = page.wait_for_selector(".hovertext").text_content()
    assert hover.startswith(f"{row}{ATTACK}label: {ATTACK}") and hover.count(ATTACK) == 3
    assert page.text_content(".legendtext") == f"{ATTACK[:29]}…"
    assert page.title() == page.text_content("#bars td") == ATTACK
    assert f"5{ATTACK}" in page.text_content("#doubts")
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]


@pytest.mark.parametrize("n", [600, 6000])
def test_a_selection_shows_what_sets_it_apart(show, n):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (n, 3)), columns=list("abc"))
    X["c"] += np.sign(X.c) * 2
    X["kind"] = np.where(X.c + 3 * X.a > -2, "u", "v")
    model = GradientLayout(random_state=0).fit(X, np.where(X.c > 0, X.a + 3, X.b))
    page = show(explain.report(model, X).html)
    page.wait_for_selector("#bars td")
    page.evaluate("Plotly.relayout('picture', {dragmode: 'select'})")
    low, high = np.quantile(model.embedding_[X.c < 0], [0.2, 0.8], axis=0)
    page.mouse.move(*on_screen(page, low))
    page.mouse.down()
    page.mouse.move(*on_screen(page, high), steps=5)
    page.mouse.up()
    page.wait_for_function("document.getElementById('selection').textContent.includes('selected')")
    inside = ((model.embedding_ > low) & (model.embedding_ < high)).all(axis=1)
    cells, table = page.locator("#bars td").all_text_contents(), explain.contrast(model, X, inside)
    shown, kind = dict(zip(cells[::3], map(float, cells[1::3]), strict=True)), table.loc["kind"]
    assert shown["low c"] == pytest.approx(-table.effect["c"], abs=0.04)
    assert shown[f"kind = {kind.value}"] == pytest.approx(kind.effect, abs=0.04)


def test_a_notebook_shows_it_with_new_rows_marked(show, case):
    model = GradientLayout(random_state=0).fit(case.X)
    page = show(explain.report(model, case.X, new=np.r_[case.Q, [np.full(5, 99)]])._repr_html_())
    legend = page.frame_locator("iframe").locator(".legend")
    assert "outside the fitted data" in legend.text_content()


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_the_first_line_counts_the_rows_and_offers_only_what_works(show, case, metric):
    X = cdist(case.X, case.X) if metric == "precomputed" else case.X
    model = GradientLayout(metric=metric, random_state=0).fit(X, case.y)
    said = show(explain.report(model, X).html).text_content("#hint")
    assert said.startswith("300 rows. Hover for a row's ")
    assert ("Drag round" in said) == (metric == "euclidean")
