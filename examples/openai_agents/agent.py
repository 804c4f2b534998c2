"""An agent whose every request to the OpenAI SDK goes through the ledger. This is the part to copy."""

import hashlib

from openai import DefaultHttpxClient, OpenAI
from openai.types.chat import ChatCompletion

from budget import FailureBreaker, Ledger, guarded_call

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
            return self._client.chat.completions.create(
                model=MODEL,
                messages=[{"role": "user", "content": prompt}],
                max_completion_tokens=MAX_TOKENS,
                extra_headers={"X-Client-Request-Id": op},  # lets a late bill find its op
                timeout=timeout_s,
            )

        return guarded_call(
            self._ledger,
            send,
            op=op,
            tool="chat.completions",
            arguments={"model": MODEL, "prompt_sha256": hashlib.sha256(prompt.encode()).hexdigest()},
            maximum=MAX_TOKENS * CENTS_PER_TOKEN,
            quote="stub-prices-v1",
            bill=final_bill,
            breaker=self._breaker,
        )


def final_bill(completion: ChatCompletion) -> tuple[int, str] | None:
    """No usage is no bill, not a free call: the maximum stays held."""
    if completion.usage is None:
        return None
    return completion.usage.completion_tokens * CENTS_PER_TOKEN, completion.id
