"""Reading saved traffic: mitmproxy's .flows files, and .har files."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from mitmproxy import exceptions, http
from mitmproxy.io import FlowReader

from ctxmeter.errors import CtxmeterError
from ctxmeter.exchange import Exchange
from ctxmeter.pipeline.traffic import Assembler, Traffic
from ctxmeter_addon import flows


def read_flows(path: Path) -> Iterator[Exchange]:
    """Every exchange that may be a call, in the order in which they ended. Damage raises after all that precedes it."""
    exchanges = []
    assembler = Assembler()
    failure = None
    try:
        for flow in _flows(path):
            exchanges += [exchange for traffic in _traffic(flow) for exchange in assembler.exchanges(traffic)]
    except exceptions.FlowReadException as error:
        failure = error
    # A WebSocket is saved when it closes, long after its first calls.
    yield from sorted(exchanges, key=lambda exchange: exchange.ended or exchange.started)
    if failure:
        read = f" after {len(exchanges)} calls" if exchanges else ""
        raise CtxmeterError(f"{path} is damaged{read}, or is not a .flows or .har file: {failure}")


def _flows(path: Path) -> Iterator[http.HTTPFlow]:
    with path.open("rb") as file:
        # mitmproxy knows a HAR only by a brace in its first byte.
        is_har = file.peek().removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
        source = io.BytesIO(file.read().removeprefix(codecs.BOM_UTF8).lstrip()) if is_har else file
        yield from (flow for flow in FlowReader(source).stream() if isinstance(flow, http.HTTPFlow))


def _traffic(flow: http.HTTPFlow) -> Iterator[Traffic]:
    if flow.websocket and flows.is_call_socket(flow):
        yield flows.socket_opened(flow)
        yield from (flows.socket_frame(flow, message) for message in flow.websocket.messages)
        yield flows.socket_closed(flow)
    elif flows.is_call(flow):
        yield flows.exchange_of(flow)
