"""A stand-in for a chat provider, on loopback. It keeps its own books, as a real one does.

The prompt picks its behaviour: "slow" does the work and never answers, and "greedy" ignores the token limit.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CENTS_PER_TOKEN = 1
USUAL_TOKENS = 12
GREEDY_TOKENS = 45


class StubProvider(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.books: list[tuple[str, int, str]] = []  # the caller's request id, cents, invoice
        self.books_lock = threading.Lock()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    server: StubProvider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        tokens = GREEDY_TOKENS if prompt == "greedy" else min(USUAL_TOKENS, request["max_completion_tokens"])
        with self.server.books_lock:
            invoice = f"chatcmpl-{len(self.server.books) + 1}"
            self.server.books.append((self.headers["X-Client-Request-Id"], tokens * CENTS_PER_TOKEN, invoice))
        if prompt == "slow":
            self.server.closing.wait(timeout=60)
            return
        head = {"id": invoice, "created": 0, "model": request["model"]}
        usage = {"prompt_tokens": 0, "completion_tokens": tokens, "total_tokens": tokens}
        if request.get("stream"):
            parts = [{"choices": [{"index": 0, "delta": {"content": letter}}]} for letter in "ok"]
            if request.get("stream_options", {}).get("include_usage"):
                parts.append({"choices": [], "usage": usage})
            events = [json.dumps({**head, "object": "chat.completion.chunk", **part}) for part in parts]
            self.answer("text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))
        else:
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ok"}}
            completion = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
            self.answer("application/json", json.dumps(completion))

    def answer(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Keep the example's output to its story."""
