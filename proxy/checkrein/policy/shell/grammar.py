"""The structure of a script, from tree-sitter-bash."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from checkrein.policy.actions.model import UnreadableError
from checkrein.policy.shell.tokens import Token

if TYPE_CHECKING:
    import tree_sitter

# The parser's time grows with the square of a broken pipeline's length.
MAX_PIPES = 200
MAX_NESTING = 50
WORDS = "words"

_CHAINS = ("list", "pipeline")
_STRUCTURES = frozenset(
    [
        *_CHAINS,
        *("program", "subshell", "compound_statement", "negated_command", "function_definition"),
        *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
        *("for_statement", "while_statement", "do_group"),
    ]
)


class Node(NamedTuple):
    kind: str  # WORDS, one of the structures, or the text of an operator or keyword.
    children: tuple["Node", ...]
    last: int  # The index of its last token.


class _UnexpectedNodeError(Exception):
    pass


def structure_of(tokens: list[Token]) -> Node | None:
    """None for a syntax error."""
    outline = tuple([token.syntax for token in tokens])
    if outline.count("|") + outline.count("|&") > MAX_PIPES:
        raise UnreadableError("the command is too long")
    return (_parse_cached if len(outline) < 40 else _parse)(outline)


def _parse(outline: tuple[str, ...]) -> Node | None:
    """Each stretch of words is shown to the parser as the one word `w`."""
    texts = [syntax or "w" for syntax in outline]
    index_by_end, end = {}, -1
    for index, text in enumerate(texts):
        end += len(text) + 1
        index_by_end[end] = index
    root = _parser().parse(" ".join(texts).encode()).root_node
    seen: set[int] = set()

    def convert(node: "tree_sitter.Node", depth: int) -> Node:
        last = index_by_end.get(node.end_byte, -1)
        if node.text == b"w" and node.type not in _STRUCTURES:
            seen.add(last)
            return Node(WORDS, (), last)
        if not node.is_named:
            return Node(node.type, (), last)
        if node.type not in _STRUCTURES or depth > MAX_NESTING:
            raise _UnexpectedNodeError
        children = node.children
        while node.type in _CHAINS and children[0].type == node.type:  # `a && b && c` nests to the left.
            children[:1] = children[0].children
        return Node(node.type, tuple(convert(child, depth + 1) for child in children), last)

    try:
        tree = None if root.has_error else convert(root, 0)
    except _UnexpectedNodeError:
        return None
    return tree if len(seen) == outline.count("") else None


_parse_cached = lru_cache(maxsize=1024)(_parse)


def _parser() -> "tree_sitter.Parser":
    # A parser belongs to one thread, and policies load in another.
    import tree_sitter

    return tree_sitter.Parser(_language())


@cache
def _language() -> "tree_sitter.Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())
