"""Credentials stay out of the store and the log, and other machines stay out of the proxy."""

import http.client
import stat
import subprocess

import pytest
import zstandard

from tests.proxy import BIN, ROOT, Proxy
from tests.real_agents.isolation import isolated
from tests.standin import Fault, Reply, StandIn
from tests.traffic import asking, post, rows

SECRET = "sk-scripted-0123456789abcdefghij"
OWN_ADDRESS = "192.0.2.1"  # given to this test's private loopback device


def test_no_credential_reaches_the_store_or_the_log(store_path):
    names = ("authorization", "x-api-key", "x-goog-api-key", "api-key", "cookie", "proxy-authorization", "x-gateway")
    headers = dict.fromkeys(names, f"Bearer {SECRET}")
    servers = [{"type": "url", "name": "files", "url": "https://mcp.test", "authorization_token": SECRET}]
    script = ["One", "Two", Reply(fault=Fault(401, f"Incorrect API key provided: {SECRET}"))]
    with StandIn(script) as provider, Proxy(provider.url, arguments=["-v"]) as proxy:
        post(proxy.url, asking("Hello", mcp_servers=servers), headers=headers)
        hello = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
        post(proxy.url, hello, f"/v1beta/models/gemini-3.8-flash:generateContent?key={SECRET}")
        post(proxy.url, asking("Refused"), headers=headers)
        post(proxy.url, {}, f"/v1/models?key={SECRET}")

    assert len(rows(store_path)) == 3
    assert provider.log[0].headers["x-api-key"] == f"Bearer {SECRET}"
    files = [file for file in store_path.parent.rglob("*") if file.is_file()]
    packed = rows(store_path, "SELECT data FROM text UNION SELECT skeleton FROM piece UNION SELECT data FROM result")
    kept = [
        proxy.log.encode(),
        *(file.read_bytes() for file in files),
        *(zstandard.decompress(row[0]) for row in packed),
    ]
    assert not any(SECRET.encode() in data for data in kept)
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def ask_from_another_address(port):
    connection = http.client.HTTPConnection(OWN_ADDRESS, port, source_address=(OWN_ADDRESS, 0), timeout=60)
    connection.request("GET", "/v1/models")
    return connection.getresponse()


@isolated
def test_a_client_from_another_address_is_refused():
    subprocess.run(["ip", "address", "add", OWN_ADDRESS, "dev", "lo"], check=True)
    with StandIn() as provider:
        with Proxy(provider.url) as proxy, pytest.raises(ConnectionRefusedError):
            ask_from_another_address(proxy.port)
        with Proxy(provider.url, listen_host="0.0.0.0") as proxy, pytest.raises(ConnectionError):
            ask_from_another_address(proxy.port)
    assert f"Refused {OWN_ADDRESS}" in proxy.log
    assert provider.log == []


def test_a_url_given_as_a_host_is_refused_by_name():
    command = [BIN / "mitmdump", "-n", "-s", ROOT / "addon.py", "--set", "ctxmeter_hosts=https://gateway.test/v1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode != 0
    assert "'https://gateway.test/v1' is not a host name" in done.stdout + done.stderr
