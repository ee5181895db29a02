"""Ruby and Perl, which are not parsed. Only backticks, and calls whose arguments are plain strings, are read."""

import re

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import UNKNOWN
from checkrein.policy.actions.placeholders import COMPUTED_NAME
from checkrein.policy.inline.recorder import ActionRecorder, Value

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_PIECE = lazy_regex(
    rf"(?<![\w.$@/>])(?P<name>[A-Za-z][\w.:]*+)[ (]{{1,3}}(?:(?:File\.expand_path|glob)[ (])?"
    rf"(?P<arguments>{_STRING}(?:, ?{_STRING})*+)(?! ?[.+])"
    r"|`(?P<command>[^`]*+)`"
    # Passed over: a substitution, a string and a comment.
    r"""|\bs(?P<mark>[/|#!,]).*|'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|#.*"""
)
_INTERPOLATED = lazy_regex(rf"#\{{[^{{}}]*+\}}|[$@]\w++(?:\{{\w*+\}})?|{COMPUTED_NAME}")
_HOME = lazy_regex(r"""\$ENV\{HOME\}|#\{(?:Dir\.home|ENV\['HOME'\])\}""")


def read_one_liner(code: str, recorder: ActionRecorder) -> None:
    for piece in _PIECE.finditer(code):
        if piece["command"]:
            recorder.call("system", [_value(piece["command"])], {})
        elif piece["name"]:
            arguments: list[Value] = [_value(each[1:-1]) for each in re.findall(_STRING, piece["arguments"])]
            recorder.call(piece["name"].rpartition("::")[2], arguments, {})


def _value(text: str) -> str:
    return _INTERPOLATED.sub(UNKNOWN, _HOME.sub("~", text))
