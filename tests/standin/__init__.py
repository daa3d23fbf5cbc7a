"""A stand-in for the providers, with its own cache, token count and prices. It imports nothing from ctxmeter.

With no network:

    provider = Provider([Reply("Reading.", tools=[Use("Read", {"file_path": "a.py"})])], clock=Clock(0))
    answer = provider.answer("/v1/messages", body)      # .status, .body, .json, .receipt

On loopback, in a thread or in a process of its own:

    with StandIn(script, tls=True) as standin:          # .url, .port, .ca_file, .log, .receipts, .clock
    with spawn("--quick") as url:
"""

from tests.standin.process import spawn
from tests.standin.provider import Answer, Provider
from tests.standin.receipts import Receipt
from tests.standin.script import Asked, Clock, Fault, Reply, Use
from tests.standin.server import Logged, StandIn

__all__ = ["Answer", "Asked", "Clock", "Fault", "Logged", "Provider", "Receipt", "Reply", "StandIn", "Use", "spawn"]
