"""What the stores on a server share: a URL that holds secrets, and a connection that can go stale."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import unquote

from budget.errors import StoreError, UnsafeServer
from budget.stores.base import Settings, Store

Reply = TypeVar("Reply")

to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode

_QUERY_PASSWORD = re.compile(r"(?<=[?&])\w*password=([^&]*)", re.IGNORECASE)
_NEEDS_ESCAPE = re.compile(r"[/?#\[\]]|%(?![0-9A-Fa-f]{2})")


class ServerStore(Store):
    def __init__(self, url: str, settings: Settings) -> None:
        scheme, _, rest = url.partition("://")
        login, _, address = _QUERY_PASSWORD.sub("", rest).rpartition("@")
        password = login.partition(":")[2]
        if _NEEDS_ESCAPE.search(login) or "@" in password:
            # The driver would take part of the password for the host, and quote it in its error.
            raise ValueError("percent-encode any of / ? # [ ] @ % in the URL's user name and password")
        super().__init__(f"{scheme}://{address.partition('?')[0]}", settings)
        self.url = url
        secrets = {password, *_QUERY_PASSWORD.findall(rest)} - {""}
        self._secrets = sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True)

    @abstractmethod
    def has_connected(self) -> bool:
        """Whether a connection was made and not yet given up."""

    @abstractmethod
    def is_hang_up(self, error: Exception) -> bool:
        """Whether the error means that the server closed the connection."""

    def read(self, request: Callable[[], Reply]) -> Reply:
        """Run a step's first request, again on a new connection if the server has dropped the old one.

        Only for requests that write nothing: a repeated write could tell a claim's winner that it lost.
        """
        if self.has_connected():
            try:
                return request()
            except self.driver_errors as error:
                if not self.is_hang_up(error):
                    raise
                self.disconnect()
        return request()

    def require_durable(self, mends: list[str]) -> None:
        if mends and not self.settings.accept_data_loss:
            raise UnsafeServer(
                f"the server at {self.place} may lose acknowledged writes. "
                f"If you run it: {', '.join(mends)}. If it is hosted and its provider keeps writes durable "
                "by other means, or if you can bear a loss, pass accept_data_loss=True (--accept-data-loss): "
                "that skips this check and changes nothing else"
            )

    def failed(self, error: Exception) -> StoreError:
        text = " ".join(str(error).split())
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return StoreError(f"the {self} failed: {text}")
