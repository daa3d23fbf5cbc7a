import pytest

from tests.insights.scripted import Traffic


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path)
