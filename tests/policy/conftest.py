import pytest

from checkrein.policy.loader import load_policy


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads policy.yaml from text or bytes, with any other files named beside it."""
    monkeypatch.chdir(tmp_path)

    def write_and_load(policy, **others):
        for name, content in {"policy": policy, **others}.items():
            (tmp_path / f"{name}.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_policy("policy.yaml")

    return write_and_load
