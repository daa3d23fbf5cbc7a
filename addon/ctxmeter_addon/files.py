"""Reading saved traffic: mitmproxy's .flows files, and .har files."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile

from mitmproxy import exceptions, http
from mitmproxy.io import FlowReader

from ctxmeter.errors import CtxmeterError
from ctxmeter.exchange import Exchange
from ctxmeter.pipeline.traffic import Assembler, Traffic
from ctxmeter_addon import flows, har

MEMORY_BYTES = 64 * 2**20


def read_flows(path: Path) -> Iterator[Exchange]:
    """Every exchange that may be a call, in the order in which they ended. Damage raises after all that is sound."""
    # A WebSocket is saved when it closes, long after its first calls, so the whole file is read first.
    with SpooledTemporaryFile(MEMORY_BYTES) as spool:
        places = []
        failure = None
        try:
            for exchange in _exchanges(path):
                places.append((exchange.ended or exchange.started, spool.tell()))
                pickle.dump(exchange, spool)
        except exceptions.FlowReadException as error:
            failure = error
        for _, place in sorted(places):
            spool.seek(place)
            yield pickle.load(spool)
    if failure and places:
        raise CtxmeterError(f"{path} is damaged, and only {len(places):,} of its calls were read: {failure}")
    if failure:
        raise CtxmeterError(f"{path} is damaged, or is not a .flows or .har file: {failure}")


def _exchanges(path: Path) -> Iterator[Exchange]:
    assembler = Assembler()
    with path.open("rb") as file:
        # Each flow opens with its length, and `mitmdump -w` leaves an empty file if there was none.
        is_flows = file.peek()[:1].isdigit() or (not file.peek() and path.suffix.lower() != ".har")
        try:
            for flow in FlowReader(file).stream() if is_flows else har.read(file.read()):
                for traffic in _traffic(flow) if isinstance(flow, http.HTTPFlow) else ():
                    yield from assembler.exchanges(traffic)
        except (AssertionError, AttributeError, KeyError, RecursionError) as error:  # mitmproxy lets these through
            raise exceptions.FlowReadException("Invalid data format.") from error


def _traffic(flow: http.HTTPFlow) -> Iterator[Traffic]:
    if flow.websocket and flows.is_call_socket(flow):
        yield flows.socket_opened(flow)
        yield from (flows.socket_frame(flow, message) for message in flow.websocket.messages)
        yield flows.socket_closed(flow)
    elif flows.is_call(flow):
        yield flows.exchange_of(flow)
