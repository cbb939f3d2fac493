import contextlib
import http.server
import json
import re
import threading

import pytest


def saying(*answers, ending="stop"):
    choices = [{"message": {"content": answer}, "finish_reason": ending} for answer in answers]
    return 200, {"choices": choices}


def question_of(request):
    return json.loads(request["messages"][-1]["content"].rpartition("\n")[2])


@pytest.fixture
def chat_server(monkeypatch):
    """It gives the statuses and bodies in `first`, and then those of `answer(request)`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append(request)
            try:
                status, body = served.first.pop(0)
            except IndexError:
                status, body = served.answer(request)
            with contextlib.suppress(OSError):  # The client may have given up.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.first = [], []
        served.url = f"http://127.0.0.1:{served.server_port}/v1"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OPENAI_BASE_URL", served.url)
        threading.Thread(target=served.serve_forever, args=(0.005,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def served_writer(chat_server):
    """Its drafts: the sentence, one that loses things, and one with opposite words."""
    opposites = {"stale": "fresh", "rude": "polite"}
    opposites |= {b: a for a, b in opposites.items()}

    def answer(request):
        sentence = question_of(request).get("source", "")
        turned = re.sub(r"\w+", lambda word: opposites.get(word[0], word[0]), sentence)
        drafts = [sentence, "It was fresh.", turned][:: -1 if chat_server.best_first else 1]
        drafts *= request.get("n", 1)
        return saying(*(json.dumps({"sentence": draft}) for draft in drafts))

    chat_server.answer, chat_server.best_first = answer, True
    return chat_server
