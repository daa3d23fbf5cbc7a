"""Keeps the proxy to this machine, and credentials out of its log."""

import asyncio
import ipaddress
import logging

from mitmproxy import connection, ctx
from mitmproxy.proxy.mode_specs import LocalMode, ProxyMode

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


class LoopbackOnly:
    def configure(self, updated: set[str]) -> None:
        # mitmdump may be listening already, and only a new mode makes it bind again.
        if "mode" in updated and not ctx.options.listen_host:
            modes = [_on_loopback(spec) for spec in ctx.options.mode]
            if modes != list(ctx.options.mode):
                ctx.options.update(mode=modes)

    async def running(self) -> None:
        proxyserver = ctx.master.addons.get("proxyserver")
        # `reverse:https` listens on UDP too, and mitmproxy would bind that port again before it is free.
        replaced = [server for server in proxyserver.servers if server.mode.full_spec not in ctx.options.mode]
        for listener in (listener for server in replaced for listener in getattr(server, "_servers", ())):
            if not isinstance(listener, asyncio.Server):
                listener.close()
                await listener.wait_closed()
        await proxyserver.setup_servers()

    def client_connected(self, client: connection.Client) -> None:
        address = ipaddress.ip_address(client.peername[0].partition("%")[0])
        is_local = (getattr(address, "ipv4_mapped", None) or address).is_loopback
        if not is_local and not isinstance(client.proxy_mode, LocalMode):
            client.error = "ctxmeter serves this machine only."
            logger.warning("Refused %s: %s", address, client.error)


def _on_loopback(spec: str) -> str:
    mode = ProxyMode.parse(spec)
    port = mode.listen_port(ctx.options.listen_port)
    if mode.custom_listen_host or port is None:
        return spec
    without_port = spec if mode.custom_listen_port is None else spec.rpartition("@")[0]
    return f"{without_port}@{LOOPBACK}:{port}"


class QuietLog:
    """mitmdump's own line for a flow shows its query string, which can hold a key."""

    def configure(self, updated: set[str]) -> None:
        if "flow_detail" in updated and ctx.options.flow_detail:
            ctx.options.update(flow_detail=0)
        if "termlog_verbosity" in updated and ctx.options.termlog_verbosity == "info":
            ctx.options.update(termlog_verbosity="warn")  # else every connection and stream gets a line
        if "termlog_verbosity" in updated:
            # A line that is made and then dropped still costs each call a tenth of a millisecond.
            level = logging.DEBUG if ctx.options.termlog_verbosity == "debug" else logging.WARNING
            logging.getLogger("mitmproxy.proxy").setLevel(level)
