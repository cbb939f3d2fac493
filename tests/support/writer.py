import http.server
import json
import re
import threading

import pytest


@pytest.fixture
def served_writer(monkeypatch):
    """Its drafts: the sentence, one with opposite words, one that also loses things, and none."""
    opposites = {"stale": "fresh", "rude": "polite"}
    opposites |= {b: a for a, b in opposites.items()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.prompts.append(prompt := request["messages"][-1]["content"])
            sentence = prompt.splitlines()[-2].partition(" ")[2]
            turned = re.sub(r"\w+", lambda word: opposites.get(word[0], word[0]), sentence)
            drafts = sentence, "It was fresh.", f"{turned}\nMore text.", None
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            choices = [{"message": {"content": draft}} for draft in drafts]
            self.wfile.write(json.dumps({"choices": choices}).encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.prompts = []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{served.server_port}/v1")
        threading.Thread(target=served.serve_forever, args=(0.005,), daemon=True).start()
        yield served
        served.shutdown()
