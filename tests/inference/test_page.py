import os
import re
import shutil
import socket
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright

import disentext
from disentext.experiments.training.fit import train
from disentext.inference.page import KEEP, answer, introduction, serve, with_changes

BAD = "The pizza at this cafe was awful."
LETTER = f"Dear Anna,\n\n{BAD}"
POSITIVE = {"style": "positive"}
TEXT = st.lists(st.sampled_from(["a", "soup", " ", "<b>", "</ins>", "&", "好"])).map("".join)
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@settings(derandomize=True, deadline=None)
@given(TEXT, TEXT)
def test_the_changes_give_back_both_texts_and_are_the_only_markup(source, rewrite):
    shown = with_changes(source, rewrite)
    assert set(re.findall("<[^>]*>", shown)) <= {"<del>", "</del>", "<ins>", "</ins>"}
    for gone, text in ("ins", source), ("del", rewrite):
        assert unescape(re.sub(f"<{gone}>.*?</{gone}>|<[^>]*>", "", shown)) == text


@pytest.mark.parametrize(
    ("text", "choices", "message"),
    [
        (" \n", POSITIVE, "Type or paste"),
        ("a" * 5001, POSITIVE, "up to 5,000 characters"),
        (BAD, {"style": KEEP}, "Choose what to change"),
        (BAD, {"style": "<i>"}, "unknown style &#x27;&lt;i&gt;"),
    ],
    ids=["empty", "long", "no target", "another model's style"],
)
def test_a_request_without_an_answer_gets_a_message(model, text, choices, message):
    rewrite, shown = answer(model, text, choices, None)
    assert not rewrite and message in shown


def test_each_failed_line_is_named_with_its_reason(model):
    rewrite, shown = answer(model, f"{BAD}\nCheers <3 Uma", POSITIVE, None)
    assert rewrite == f"{model.transfer(BAD, 'positive')}\nCheers <3 Uma"
    assert "<del>awful</del>" in shown and shown.count("is left as it was") == 1
    assert "“Cheers &lt;3 Uma” is left as it was: the model knows too few of" in shown
    assert "Words that the model does not know" in shown and "line(s)" not in shown
    good = model.transfer(BAD, "positive")
    assert (
        "left as it was: no rewrite was better than a copy"
        in answer(model, model.transfer(good, "negative"), POSITIVE, 0)[1]
    )
    assert "already" in answer(model, good, POSITIVE, 0)[1]


def test_a_doubt_about_a_model_stands_under_its_name(root):
    unfinished = disentext.load(root / "tests/fixtures/format-2/unfinished")
    shown = introduction("<one>", unfinished)
    assert "&lt;one&gt;" in shown and "is not finished" in shown


@pytest.mark.parametrize("port", [99999, 0, -1])
def test_a_port_that_cannot_be_is_one_line(cli, run, port):
    status, _, error = cli("serve", run, f"--port={port}")
    assert (status, error) == (1, f"disentext: --port must be from 1 to 65535, not {port}\n")


@pytest.fixture
def tab():
    """A tab of Chromium. `tab.outside` lists what it would have fetched from beyond loopback."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if "DISENTEXT_TEST_BROWSER" in os.environ else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        tab.outside = []
        tab.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: tab.outside.append(route.request.url) or route.abort(),
        )
        tab.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield tab
        browser.close()


@pytest.mark.slow
def test_a_colleague_types_rewrites_and_copies(model, tab, tiny, tmp_path, monkeypatch, request):
    attributes = {"data.label_column": "sentiment,tense", "train.max_steps": 2}
    train(tiny(**attributes), tmp_path)
    several, asked = disentext.load(tmp_path), []
    monkeypatch.setattr(several, "outcomes", lambda text, to, **_: asked.append(to) or [])
    proxy = socket.socket()  # It has a port, and refuses every connection.
    request.addfinalizer(proxy.close)
    proxy.bind(("127.0.0.1", 0))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "")
    page = serve({"one": model, "several": several}, None, block=False)
    request.addfinalizer(page.close)
    assert page.local_url.startswith("http://127.0.0.1:") and not page.analytics_enabled

    tab.goto(page.local_url)
    tab.get_by_role("button", name="Rewrite", exact=True).click()
    expect(tab.get_by_text("Type or paste some text").first).to_be_visible()
    box = tab.get_by_label("Your text")
    box.fill(LETTER)
    box.press("Enter")
    expect(tab.get_by_text("“Dear Anna,” is left as it was")).to_be_visible()
    expected = f"Dear Anna,\n\n{model.transfer(BAD, 'positive')}"
    assert "awful" not in expected

    tab.get_by_role("button", name="Copy").first.click()
    assert tab.evaluate("navigator.clipboard.readText()") == expected
    tab.evaluate("navigator.clipboard.writeText('')")
    tab.locator(".changes").first.select_text()
    tab.keyboard.press("Control+C")
    assert tab.evaluate("navigator.clipboard.readText()").strip() == expected

    assert asked[-1] == {"sentiment": "positive"}
    tab.get_by_label("tense", exact=True).click()
    tab.get_by_role("option", name="past").click()
    tab.get_by_label("Use the default strength").uncheck()
    tab.get_by_role("spinbutton").fill("0")
    unmoved = f"Dear Anna,\n\n{model.transfer(BAD, 'positive', strength=0)}"
    assert unmoved != expected
    expect(tab.get_by_role("textbox").nth(1)).to_have_value(unmoved)
    assert asked[-1] == {"sentiment": "positive", "tense": "past"}

    assert "pizza" not in str(tab.context.storage_state(indexed_db=True))
    assert not page.run_history and not tab.outside
