"""Fetches what `make test-model` needs, once: `python -m tests.model.build`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
CACHE = Path(os.environ.get("MODEL_CACHE") or Path(__file__).parents[2] / ".model").absolute()
WEIGHTS = CACHE / "smollm2-360m-instruct-q8_0.gguf"
PACKAGES = {"llama-server": "llama.cpp", "ollama": "ollama"}


class MissingError(Exception):
    """Its message says what to install."""


def find_program(name):
    return shutil.which(name, path=CACHE / PACKAGES[name] / "bin") or shutil.which(name)


def install(name):
    if find_program(name):
        return
    package = PACKAGES[name]
    if not (installer := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)):
        raise MissingError(f"{name} is not on the PATH. Install {package}, or micromamba, mamba or conda to fetch it.")
    print(f"Installing {package} from conda-forge into {CACHE / package}.", flush=True)
    spec = f"{package}=*=cpu*" if sys.platform == "linux" else package  # The other builds bring gigabytes of CUDA.
    options = ["--yes", "--prefix", CACHE / package, "--override-channels", "--channel", "conda-forge"]
    if subprocess.run([installer, "create", *options, spec]).returncode:
        shutil.rmtree(CACHE / package, ignore_errors=True)
        raise MissingError(f"{package} could not be installed. Put {name} on the PATH, or try again.")


def build_weights():
    if WEIGHTS.exists():
        return
    from huggingface_hub import hf_hub_download

    from tests.model.convert import FILES, convert

    print(f"Downloading {REPOSITORY} (724 MB) into Hugging Face's cache.", flush=True)
    try:
        paths = [Path(hf_hub_download(REPOSITORY, name)) for name in FILES]
    except Exception as error:
        raise MissingError(f"Cannot download {REPOSITORY}: {error}") from None
    print(f"Converting it to {WEIGHTS} (386 MB).", flush=True)
    with TemporaryDirectory(dir=CACHE) as folder:  # So that half a file is never taken for the model.
        convert(paths[0].parent, Path(folder) / WEIGHTS.name)
        (Path(folder) / WEIGHTS.name).rename(WEIGHTS)


def main():
    CACHE.mkdir(parents=True, exist_ok=True)
    try:
        install("llama-server")
        build_weights()
    except MissingError as error:
        sys.exit(str(error))
    try:
        install("ollama")
    except MissingError as error:
        print(f"{error} Its tests will be skipped.")


if __name__ == "__main__":
    main()
