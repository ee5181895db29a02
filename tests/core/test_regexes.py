import re
import runpy
from pathlib import Path

import checkrein
from checkrein.core import regexes


def test_a_lazy_regex_matches_as_a_compiled_one():
    lazy = regexes.lazy_regex(r"a(b+)", re.IGNORECASE)

    assert [lazy.search("xABb")[1], lazy.search("x"), lazy.sub("-", "ab ab")] == ["Bb", None, "- -"]


def test_every_lazy_regex_compiles(monkeypatch):
    compiled = []

    def compile_now(*arguments):
        compiled.append(re.compile(*arguments))
        return compiled[-1]

    monkeypatch.setattr(regexes, "lazy_regex", compile_now)
    for path in Path(checkrein.__file__).parent.rglob("*.py"):
        if "import lazy_regex" in path.read_text("utf-8"):
            runpy.run_path(str(path))

    assert len(compiled) > 100
