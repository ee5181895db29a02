"""The syntax of each family of formats."""

from checkrein.core.text_formats import Family
from checkrein.wire.text_calls.blocks import PythonBlocks, ShellBlocks
from checkrein.wire.text_calls.edits import EditBlocks
from checkrein.wire.text_calls.lines import Lines
from checkrein.wire.text_calls.objects import Objects
from checkrein.wire.text_calls.syntax import Syntax
from checkrein.wire.text_calls.tags import Tags

SYNTAXES: dict[Family, type[Syntax]] = {
    Family.LINES: Lines,
    Family.JSON: Objects,
    Family.TAGS: Tags,
    Family.SHELL: ShellBlocks,
    Family.PYTHON: PythonBlocks,
    Family.EDITS: EditBlocks,
}
