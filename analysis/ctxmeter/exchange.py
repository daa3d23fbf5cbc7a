"""What a front end saw on the network, before any of it is parsed."""

from typing import Any

from msgspec import Struct, field


class Exchange(Struct):
    """One HTTP request and its response, or one response on a WebSocket with the frame that asked for it."""

    url: str
    """Without credentials or a query string."""
    started: float
    request_headers: dict[str, str] = field(default_factory=dict)
    """Lower-case names. Only those that `wire.safe_headers` keeps."""
    request_body: bytes = b""
    """As the agent sent it, still content-encoded."""
    forwarded_body: bytes | None = None
    """The plain JSON that went on instead, where it was edited."""
    status: int = 0
    """0 when no response came."""
    response_headers: dict[str, str] = field(default_factory=dict)
    response_body: bytes = b""
    """Still content-encoded, and cut short if the call was."""
    first_byte: float | None = None
    ended: float | None = None
    failure: str = ""
    """Why the connection ended early, if it did."""
    client_aborted: bool = False
    rewriting: dict[str, Any] | None = None


class Frame(Struct):
    """One WebSocket message."""

    from_client: bool
    content: bytes
    at: float
    forwarded: bytes | None = None
    rewriting: dict[str, Any] | None = None
