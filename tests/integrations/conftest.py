import pytest
from support.fake_model import FakeModel

from menshen import Guard


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    # Qwen-Agent makes a workspace folder wherever it runs.
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return FakeModel()


@pytest.fixture
def guard(model):
    return Guard(model)
