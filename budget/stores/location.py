"""Tell a server's URL from a file's path, and refuse what was meant as an address but is neither."""

import os
import re

_STORE_OF_SCHEME = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "redis": "redis",
    "rediss": "redis",
    "unix": "redis",
}
_ADDRESS = re.compile(
    r"""
    password= | ^[^/:]*:/?[^/]*@                                    # a login
    | ^\s*(postgres(ql)?|rediss?|unix|sqlite3?|file|jdbc|env):      # a URL that was mistyped, or lost a slash
    | ^\s*(host|hostaddr|port|dbname|user|service|server)\s*=       # a connection string
    | ^(?!.*\.(db|sqlite3?)$) (                                     # unless it is named like a database:
        [^/]*[:=@$]                                                 #   host:port, user@host, $VARIABLE
        | (localhost|redis|postgres(ql)? | \d+(\.\d+){3} | [^/]*\.(com|net|org|io|cloud|internal|local))
          (/[^/]*)?$                                                #   a host, perhaps with a database
        | .*\.sock$
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
MAX_CHARS = 8192


def resolve(location: str | os.PathLike[str]) -> tuple[str, str]:
    """The kind of store, and its path or URL. No error shows the location: it may hold a password."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if isinstance(text, str) and text.startswith("env:"):
        text = _from_environment(text.removeprefix("env:"))
    if not isinstance(text, str) or not 0 < len(text) <= MAX_CHARS:
        raise ValueError("location must be a file's path, a server's URL or env:VARIABLE")
    scheme, is_url, _ = text.partition("://")
    if is_url:
        if scheme not in _STORE_OF_SCHEME:
            raise ValueError(
                "a ledger's URL starts with postgresql:// or redis://; for SQLite give a plain path"
            )
        return _STORE_OF_SCHEME[scheme], text
    if _ADDRESS.search(text):
        raise ValueError(
            "the location looks like an address, and as a file it would be a budget of its own: give a URL "
            "in a str, such as redis://host:6379 or postgresql://user@host/database, or a file's full path"
        )
    return "sqlite", text


def _from_environment(variable: str) -> str:
    if not variable.isidentifier():  # as after `env:$URL`
        raise ValueError("env: takes the name of an environment variable, not its value")
    if not (value := os.environ.get(variable)):
        raise ValueError(f"the environment variable {variable} is not set")
    return value
