"""The hosts that a user adds. The command line checks them too, without loading mitmproxy."""

import re
from collections.abc import Iterable

from ctxmeter.errors import CtxmeterError

HOST_NAME = re.compile(r"(\*\.)?[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]+")


def parse(values: Iterable[str]) -> list[str]:
    hosts = [host for value in values for host in value.lower().replace(",", " ").split()]
    for host in hosts:
        if not HOST_NAME.fullmatch(host):
            raise CtxmeterError(f"{host!r} is not a host name. Leave out the scheme, port and path.")
    return hosts
