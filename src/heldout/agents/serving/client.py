"""A `Selector` that is a `heldout serve` process."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit

import msgspec

from heldout.agents.logs.messages import to_steps
from heldout.agents.logs.redaction import as_message
from heldout.agents.serving.selection import FilterRequest, Selection
from heldout.base.errors import InputError

_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


def is_url(source: object) -> bool:
    """Whether a head is given as the address of a server."""
    return isinstance(source, str) and source.partition("://")[0].lower() in _CONNECTIONS and "://" in source


class RemoteSelector:
    """It uses no proxy and follows no redirect, so conversations and the token go to `url` alone."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url, self._timeout = urlsplit(url), timeout
        try:
            self._address = self._url.hostname or "", self._url.port
        except ValueError as error:
            raise InputError(f"The server's address has a bad port: {error}.") from None
        if not self._url.hostname:
            raise InputError("The server's address needs a host, such as http://127.0.0.1:8077.")
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )

    def __call__(self, request: FilterRequest) -> Selection:
        messages = [as_message(step) for step in to_steps(request.messages)]
        body = msgspec.json.encode(msgspec.structs.replace(request, messages=messages), enc_hook=str)
        with closing(_CONNECTIONS[self._url.scheme](*self._address, timeout=self._timeout)) as connection:
            connection.request("POST", f"{self._url.path.rstrip('/')}/filter", body, self._headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status != 200:
            raise OSError(f"the server answered {response.status}: {answer[:300].decode(errors='replace')}")
        return msgspec.json.decode(answer, type=Selection)
