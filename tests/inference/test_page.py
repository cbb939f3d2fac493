import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.inference.page import marked, rewrites, serve

BAD = "The pizza at this cafe was awful."
TEXT = st.lists(st.sampled_from(["a", "soup", " ", "<b>", "</ins>", "&", "好"])).map("".join)


@settings(derandomize=True, deadline=None)
@given(TEXT, TEXT)
def test_the_marks_give_back_both_texts_and_are_the_only_markup(source, rewrite):
    shown = marked(source, rewrite)
    assert set(re.findall("<[^>]*>", shown)) <= {"<del>", "</del>", "<ins>", "</ins>"}
    for gone, text in ("ins", source), ("del", rewrite):
        assert unescape(re.sub(f"<{gone}>.*?</{gone}>|<[^>]*>", "", shown)) == text


def test_each_model_gives_its_rewrite_or_its_reason(model):
    shown = rewrites({"<one>": model}, BAD, "positive", None)
    assert "&lt;one&gt;" in shown and "<del>awful</del>" in shown
    assert "unknown style" in rewrites({"one": model}, BAD, "formal", 1)


@pytest.mark.slow
def test_the_page_answers_on_loopback(model, monkeypatch):
    from gradio_client import Client

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    page = serve({"one": model}, None, block=False)
    try:
        assert page.local_url.startswith("http://127.0.0.1:") and not page.analytics_enabled
        client = Client(page.local_url, verbose=False, analytics_enabled=False)
        shown = client.predict(BAD, "positive", False, 2, api_name="/rewrite")
    finally:
        page.close()
    assert shown == rewrites({"one": model}, BAD, "positive", 2)
