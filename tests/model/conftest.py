import pytest

from tests.model.build import WEIGHTS, find_program
from tests.model.servers import llama_server, ollama_server


@pytest.fixture(scope="session")
def llama_cpp(tmp_path_factory):
    assert WEIGHTS.exists(), "The model has not been built. Run `make test-model`."
    assert find_program("llama-server"), "llama.cpp is not installed. Run `make test-model`."
    with llama_server(tmp_path_factory.mktemp("llama.cpp")) as server:
        yield server


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    assert WEIGHTS.exists(), "The model has not been built. Run `make test-model`."
    if not find_program("ollama"):
        pytest.skip("ollama is not installed.")
    with ollama_server(tmp_path_factory.mktemp("ollama")) as server:
        yield server
