"""Replies as real servers send them."""

import threading

import pytest

from disentext.backbone.config import GREEDY, Decoding
from disentext.chat.served import ServedChat
from disentext.errors import DisentextError
from disentext.inference.prompting.task import Task
from disentext.inference.prompting.writers import ServedWriter, rewrite_in
from tests.support.chat import question_of, saying

TASK = Task.shown_by("negative", "positive", [("A dull pie.", "A fine pie.")])
SOURCE, LINE = "The soup was cold.", "The soup was hot."


def drafts(count=1):
    return ServedWriter("m").ask(TASK, SOURCE, count, GREEDY)


def refusal(message, status=400):
    return status, {"error": {"message": message}}


@pytest.mark.parametrize(
    "answer",
    [
        f'{{"sentence": "{LINE}"}}',
        f'Sure:\n```json\n{{\n "sentence": "{LINE}"\n}}\n```\nAnything else?',
        f'<think>\nMaybe {{"sentence": "No."}}\n</think>\n\n{LINE}',
        f"The template began this thought.</think>{LINE}",
        f"Sure! Here is the positive version:\n\n{LINE}\n\nLet me know if you need more.",
        f"Sure! Here's the rewritten sentence: “{LINE}”",
        f'"{LINE}"',
        f'Certainly, here you go: "{LINE}"',
        f"Happy to help! {LINE}",
        f"Of course! A cheerful take on it would be:\n\n> {LINE}\n\nAnything else?",
        f'{LINE} (I changed "cold" to "hot".)',
        f"<reasoning>The soup was cold, flip.</reasoning>{LINE}",
        f"```text\n{LINE}\n```",
        f"```{LINE}```",
        f"**Positive:** {LINE}",
        f"Negative: {SOURCE}\nPositive: {LINE}",
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": LINE}],
    ],
)
def test_the_line_is_told_from_the_chatter(chat_server, answer):
    chat_server.answer = lambda _: saying(answer)
    assert drafts() == [LINE]


@pytest.mark.parametrize(
    "line",
    ['"Never again."', "My answer: it was fine.", "Dear {name}, thanks:", "I can't help it."],
)
def test_what_the_source_has_too_is_no_chatter(line):
    assert rewrite_in(line.replace("a", "o").replace("con't", "can't"), line) == line


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (saying(""), "answer is empty"),
        (saying(None), "answer is empty"),
        (saying("<think>Never done"), "answer is empty"),
        (saying("The soup was", ending="length"), "cut off"),
        (saying("", ending="content_filter"), "would not answer"),
        (saying("I'm sorry, but I can't help with that."), "not what was asked for"),
        (saying(f'{{"source": "{SOURCE}"}}'), "not what was asked for"),
        (saying('{"sentence": "I cannot fulfill this request."}'), "not what was asked for"),
        (saying("{'sentence': 'Fine.'}"), "not what was asked for"),
        ((200, {"choices": []}), "no choices"),
        ((200, {"choices": [7]}), "answer is empty"),
        ((200, "[]"), "no choices"),
        ((200, "<html>\n<h1>Log in</h1>"), "not JSON: <html> <h1>Log in"),
        ((200, ""), "reply is empty"),
        ((200, '{"choices": [{"mess'), "not JSON"),
        (refusal("No credits", 200), "reports an error: No credits"),
        (refusal("Overloaded", 503), "503.*Overloaded"),
        (refusal("Wrong key sk-secret", 401), r"Wrong key \*\*\*.*OPENAI_API_KEY"),
    ],
)
def test_a_failure_is_never_an_answer(chat_server, monkeypatch, reply, cause):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    chat_server.answer = lambda _: reply
    with pytest.raises(DisentextError, match=cause) as error:
        drafts(3)
    assert "\n" not in str(error.value) and "secret" not in str(error.value)


def test_a_draft_that_was_cut_off_is_replaced(chat_server):
    cut = saying("The soup", ending="length")[1]["choices"]
    chat_server.first = [(200, {"choices": cut + saying(LINE)[1]["choices"]}), saying(None)]
    chat_server.answer = lambda _: saying("The soup was warm.")
    assert drafts(2) == [LINE, "The soup was warm."]


SERVERS = {
    "OpenAI's reasoning models": lambda asked: (
        ("max_tokens" in asked and refusal("Unsupported parameter: 'max_tokens'"))
        or ("temperature" in asked and refusal("'temperature' does not support 0.7"))
        or (asked["max_completion_tokens"] < 1000 and saying("", ending="length"))
    ),
    "an old llama.cpp": lambda asked: "n" in asked and refusal("Only one choice is allowed", 500),
    "llama.cpp": lambda asked: asked.get("n", 1) > 4 and refusal("Value must be at most 4"),
    "Ollama": lambda asked: saying(LINE),
    "llama-cpp-python": lambda asked: "max_tokens" not in asked and saying("It went on and on"),
    "Gemma 2": lambda asked: (
        asked["messages"][0]["role"] == "system" and refusal("System role not supported")
    ),
}


@pytest.mark.parametrize("name", SERVERS)
def test_it_adapts_to_a_server_once(chat_server, name):
    chat_server.answer = lambda asked: SERVERS[name](asked) or saying(*[LINE] * asked.get("n", 1))
    writer = ServedWriter("m")
    for _ in range(2):
        chat_server.requests.clear()
        assert writer.ask(TASK, SOURCE, 6, GREEDY) == [LINE] * 6
    assert len(chat_server.requests) in (1, 6)


def test_what_brought_no_answer_does_not_change_later_requests(chat_server):
    def answer(asked):
        if asked["max_tokens"] > 8192:
            return refusal("This model's maximum context length is 8192 tokens")
        if question_of(asked)["source"] == "Go on.":
            return saying("And on", ending="length")
        return saying(*[LINE] * asked.get("n", 1))

    chat_server.answer, writer = answer, ServedWriter("m")
    assert writer.write(TASK, ["Go on."], [0], GREEDY) == [[]]
    chat_server.first = [refusal("Slow down", 429)] * 3
    assert writer.ask(TASK, SOURCE, 2, Decoding(seed=7)) == writer.ask(
        TASK, SOURCE, 2, Decoding(seed=7)
    )
    last = chat_server.requests[-1]
    assert (last["max_tokens"], last["n"], last["seed"]) == (80, 2, 7)


def test_a_key_goes_only_to_the_server_that_it_is_for(chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    assert ServedChat("m", chat_server.url).client.api_key == "mine"
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert ServedChat("m", chat_server.url).client.api_key == "none"
    monkeypatch.setenv("DISENTEXT_JUDGE_KEY", "theirs")
    assert ServedChat("m", chat_server.url).client.api_key == "theirs"


def test_requests_go_side_by_side_up_to_the_limit(chat_server, monkeypatch):
    monkeypatch.setenv("DISENTEXT_REQUESTS", "3")
    together, room = threading.Barrier(3, timeout=60), threading.Semaphore(3)

    def answer(request):
        if not room.acquire(blocking=False):
            return refusal("Too many", 403)
        together.wait()
        room.release()
        return saying(question_of(request)["source"].upper())

    chat_server.answer = answer
    written = ServedWriter("m").write(TASK, list("abcdefghi"), [0] * 9, GREEDY)
    assert written == [[letter] for letter in "ABCDEFGHI"]


@pytest.mark.slow
def test_a_server_that_stalls(chat_server, monkeypatch):
    monkeypatch.setenv("DISENTEXT_TIMEOUT", "1")
    chat_server.answer = lambda _: threading.Event().wait(2) or saying(LINE)
    with pytest.raises(DisentextError, match="nothing came in 1 s"):
        drafts()


def test_a_writer_that_fails_does_so_before_training(cli, chat_server, tmp_path):
    chat_server.answer = lambda _: refusal("No such model", 200)
    flags = "--data", "toy", "--profile", "smoke", "--set", "loss.served=true"
    status, _, err = cli("train", "--method", "prompt", "--out", tmp_path, *flags)
    assert status == 1 and "No such model" in err
    assert not [*tmp_path.rglob("*.ckpt"), *tmp_path.glob("history.json")]
