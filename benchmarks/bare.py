"""The least that a mitmproxy script must do to stand in an agent's path: let replies stream."""

import asyncio


def running():
    asyncio.get_running_loop().call_soon(print, "listening on loopback")


def responseheaders(flow):
    flow.response.stream = True
