import pytest

from tests.rewriting.live import Upstream
from tests.standin import Clock


@pytest.fixture
def upstream():
    with Upstream(clock=Clock(0)) as standin:
        standin.clock.advance = lambda seconds: None  # the proxy's clock cannot be moved, so neither is the cache's
        yield standin
