"""`ctxmeter doctor` and `addon-path`."""

import os
from pathlib import Path

import requests

from tests.proxy import Proxy, ctxmeter, free_port, wait_for
from tests.standin import StandIn


def test_a_fresh_machine_is_sound_and_is_told_what_to_do_next():
    said = ctxmeter("doctor").stdout
    assert "mitmdump starts with the addon" in said
    assert "ctxmeter run -- AGENT" in said


def test_a_proxy_that_is_gone_and_a_broken_store_are_named(store_path):
    store_path.parent.mkdir()
    store_path.write_bytes(b"not a database, " * 100)
    done = ctxmeter("doctor", check=False, env=os.environ | {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"})
    assert done.returncode == 1
    assert "nothing is listening" in done.stdout
    assert "Move it aside" in done.stdout


def test_each_reason_for_capturing_nothing_is_named():
    script = Path(ctxmeter("addon-path").stdout.strip())
    with StandIn(tls=True) as gateway, Proxy(scripts=[script]) as proxy:
        requests.get(gateway.url, proxies={"https": proxy.url}, verify=gateway.ca_file)
        env = os.environ | {
            "HTTPS_PROXY": proxy.url,
            "NO_PROXY": ".anthropic.com",
            "SSL_CERT_FILE": str(proxy.certificate),
        }
        said = wait_for(lambda: (out := ctxmeter("doctor", check=False, env=env).stdout).count("unread") and out)
    assert "It passed 127.0.0.1 on unread" in said
    assert "NO_PROXY has .anthropic.com" in said
    assert "NODE_EXTRA_CA_CERTS does not name" in said
    assert "SSL_CERT_FILE does not name" not in said
