"""An agent whose every request to the OpenAI SDK goes through the ledger. This is the part to copy."""

import hashlib
from collections.abc import Iterator
from typing import Any

from openai import DefaultHttpxClient, OpenAI
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from budget import FailureBreaker, Ledger, guarded, guarded_call

MODEL = "stub-1"
MAX_TOKENS = 20
CENTS_PER_TOKEN = 1  # the stub bills only what it writes; a real maximum covers the prompt too


class Agent:
    def __init__(self, ledger: Ledger, base_url: str) -> None:
        self._ledger = ledger
        self._breaker = FailureBreaker(limit=5)
        self._client = OpenAI(
            base_url=base_url,
            api_key="unused",
            max_retries=0,  # the default of 2 could make three paid requests on one claim
            # A redirect would be a second request too. The stub is local, so it needs no proxy.
            http_client=DefaultHttpxClient(follow_redirects=False, trust_env=False),
        )

    def ask(self, op: str, prompt: str, timeout_s: float = 30) -> ChatCompletion:
        def send() -> ChatCompletion:
            return self._client.chat.completions.create(**request(op, prompt), timeout=timeout_s)

        return guarded_call(self._ledger, send, bill=final_bill, breaker=self._breaker, **terms(op, prompt))

    def stream(self, op: str, prompt: str) -> Iterator[str]:
        """Only the last chunk has the usage. If the stream ends before it, the maximum stays held."""
        with (
            guarded(self._ledger, breaker=self._breaker, **terms(op, prompt)) as call,
            self._client.chat.completions.create(
                **request(op, prompt), stream=True, stream_options={"include_usage": True}
            ) as chunks,
        ):
            for chunk in chunks:
                if bill := final_bill(chunk):
                    call.bill(*bill)
                if chunk.choices and (text := chunk.choices[0].delta.content):
                    yield text


def request(op: str, prompt: str) -> dict[str, Any]:
    return {
        "model": MODEL,
        "messages": [{"role": "user", "content": prompt}],
        "max_completion_tokens": MAX_TOKENS,
        "extra_headers": {"X-Client-Request-Id": op},  # lets a late bill find its op
    }


def terms(op: str, prompt: str) -> dict[str, Any]:
    return {
        "op": op,
        "tool": "chat.completions",
        "arguments": {"model": MODEL, "prompt_sha256": hashlib.sha256(prompt.encode()).hexdigest()},
        "maximum": MAX_TOKENS * CENTS_PER_TOKEN,
        "quote": "stub-prices-v1",
    }


def final_bill(completion: ChatCompletion | ChatCompletionChunk) -> tuple[int, str] | None:
    """No usage is no bill, not a free call: the maximum stays held."""
    if completion.usage is None:
        return None
    return completion.usage.completion_tokens * CENTS_PER_TOKEN, completion.id
