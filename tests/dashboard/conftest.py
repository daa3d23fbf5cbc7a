import pytest

from tests.dashboard.driving import CHROMIUM, chromium, serving
from tests.proxy import ctxmeter
from tests.shared import ROOT


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds the thread's event loop, which other tests need."""
    if not CHROMIUM:
        pytest.skip("needs Chromium: apt-get install chromium")
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "demo.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTXMETER_DB", str(store))
        ctxmeter("import", ROOT / "samples" / "flows")
    return store


@pytest.fixture(scope="module")
def demo(demo_store):
    with serving(demo_store) as url:
        yield url
