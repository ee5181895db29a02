"""Real model servers, on loopback and one thread, with nothing of the developer's environment."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.model.build import WEIGHTS, find_program
from tests.support.proxy import clean_environment, eventually, free_port

HERE = Path(__file__).parent
STARTS_WITHIN = 120


class ModelServer(NamedTuple):
    url: str
    model: str  # The name to ask for.


@contextmanager
def llama_server(folder, more_options=""):
    """Serves Chat Completions, Responses and Messages. A request with no tools gets a plain prompt."""
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --offline --no-webui --threads 1 --parallel 1 --cache-ram 256"
    options += f" --ctx-size 2048 --predict 96 --temp 0 --jinja {more_options}"
    files = ["--model", WEIGHTS, "--chat-template-file", HERE / "template.jinja"]
    url = f"http://127.0.0.1:{port}"
    with running([find_program("llama-server"), *options.split(), *files], folder, f"{url}/health"):
        yield ModelServer(url, WEIGHTS.name)


@contextmanager
def ollama_server(folder):
    """The model is made from our own file, so nothing is pulled."""
    program, url, name = find_program("ollama"), f"http://127.0.0.1:{free_port()}", "smollm2:360m"
    variables = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(f'FROM "{WEIGHTS}"\n' + (HERE / "Modelfile").read_text("utf-8"), "utf-8")
    with running([program, "serve"], folder, f"{url}/api/version", **variables):
        environment = clean_environment(folder, **variables)
        created = subprocess.run([program, "create", name], cwd=folder, env=environment, capture_output=True)
        assert created.returncode == 0, created.stderr[-1000:]
        yield ModelServer(url, name)


@contextmanager
def running(command, folder, health_url, **variables):
    log = folder / "server.log"
    with log.open("wb") as output:
        environment = clean_environment(folder, **variables)
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        eventually(lambda: process.poll() is not None or answers(health_url), within=STARTS_WITHIN)
        assert process.poll() is None, log.read_text("utf-8", "replace")[-4000:]
        yield
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
