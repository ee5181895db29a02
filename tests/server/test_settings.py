import subprocess
import sys

import pytest

from checkrein.cli.serve import serve
from checkrein.server.setting_fields import SETTINGS, SettingKind
from checkrein.server.settings import Settings, read_settings

# What is written, and what it means.
EXAMPLES = {
    SettingKind.TEXT: ("/written", "/written"),
    SettingKind.ADDRESS: ("https://guard.example/c", "https://guard.example/c"),
    SettingKind.BOOLEAN: ("true", True),
    SettingKind.PORT: ("7", 7),
    SettingKind.COUNT: ("7", 7),
    SettingKind.DURATION: ("90m", 5400),
    SettingKind.LIST: ("one", ["one"]),
    SettingKind.NAMED_LIST: ("one=env:TWO", ["one=env:TWO"]),
}


def read(name, *arguments):
    given = serve.make_context("serve", list(arguments)).params
    value = getattr(read_settings(given["config"], {name: given[name]}), name)
    return list(value) if isinstance(value, tuple) else value


@pytest.mark.parametrize("name", [name for name in Settings.model_fields if name not in ("routes", "teams")])
def test_a_setting_is_a_flag_a_config_key_and_a_variable(name, tmp_path, monkeypatch):
    written, meaning = EXAMPLES[SETTINGS[name].kind]
    flag = "--" + name.replace("_", "-")
    (config := tmp_path / "config.yaml").write_text(f"{name}: {written}")

    assert read(name, flag if meaning is True else f"{flag}={written}") == meaning
    assert read(name, f"--config={config}") == meaning
    monkeypatch.setenv(f"CHECKREIN_{name.upper()}", written)
    assert read(name) == meaning


def test_help_does_not_import_pydantic():
    command = [sys.executable, "-X", "importtime", "-m", "checkrein", "serve", "--help"]

    finished = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "[default: 10m]" in finished.stdout
    assert ("click" in finished.stderr, "pydantic" in finished.stderr) == (True, False)
