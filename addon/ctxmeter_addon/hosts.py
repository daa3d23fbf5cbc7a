"""Decrypts providers' hosts only. `allow_hosts` would do this, but in reverse mode it stops all capture."""

import re
from collections.abc import Callable, Sequence

from mitmproxy import ctx, exceptions, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy import layer, layers
from mitmproxy.proxy.mode_specs import RegularMode, ReverseMode, UpstreamMode

from ctxmeter import wire
from ctxmeter.errors import CtxmeterError
from ctxmeter_addon import host_names


class ProviderHosts:
    def __init__(self, note_passed: Callable[[str], None]) -> None:
        self._note_passed = note_passed
        self._added: list[str] = []

    def load(self, loader: Loader) -> None:
        loader.add_option(
            "ctxmeter_hosts",
            Sequence[str],
            [],
            "More hosts to decrypt, such as a gateway's: names or *.names. Repeat the option, or use commas.",
        )

    def configure(self, updated: set[str]) -> None:
        if "ctxmeter_hosts" in updated:
            try:
                self._added = host_names.parse(ctx.options.ctxmeter_hosts)
            except CtxmeterError as error:
                raise exceptions.OptionsError(f"ctxmeter_hosts: {error}") from error

    def next_layer(self, data: layer.NextLayer) -> None:
        """After CONNECT, so that other protocols than TLS are tunnelled too."""
        context = data.context
        is_tunnel = isinstance(context.client.proxy_mode, RegularMode | UpstreamMode)
        if is_tunnel and context.server.address and self._passes(context.server.address[0]):
            data.layer = layers.TCPLayer(context, ignore=True)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        """The transparent modes know a host only from its TLS greeting."""
        if not isinstance(data.context.client.proxy_mode, RegularMode | UpstreamMode | ReverseMode):
            data.ignore_connection |= self._passes(data.client_hello.sni or "")

    def _passes(self, host: str) -> bool:
        host = host.lower().rstrip(".")
        is_added = any(host == name or (name[0] == "*" and host.endswith(name[1:])) for name in self._added)
        if is_added or any(re.fullmatch(pattern, host) for pattern in wire.PROVIDER_HOSTS):
            return False
        self._note_passed(host)
        return True
