"""Walking JavaScript, from top to bottom. Every call counts, whether or not it would be reached."""

import re
from typing import TYPE_CHECKING

from checkrein.policy.actions.javascript_parser import parse
from checkrein.policy.actions.marks import UNKNOWN
from checkrein.policy.actions.placeholders import COMPUTED_NAME
from checkrein.policy.inline.recorder import ActionRecorder, Name, Value, concatenate, member_name, text_of, variable

if TYPE_CHECKING:
    from tree_sitter import Node

_OTHER_SPELLINGS = re.compile(r"^(?:node|bun):|(?<=^fs)-extra|[./]promises\b|\.default\b|Sync$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def read_javascript(code: str, recorder: ActionRecorder) -> None:
    _JavaScriptWalker(recorder).value(parse(code))


class _JavaScriptWalker:
    def __init__(self, recorder: ActionRecorder) -> None:
        self._recorder = recorder
        self._names: dict[str, Value] = {}

    def value(self, node: "Node | None") -> Value:
        if node is None:
            return UNKNOWN
        field, children = node.child_by_field_name, node.named_children
        match node.type:
            case "string_fragment":
                return _text(node).replace(COMPUTED_NAME, UNKNOWN)
            case "escape_sequence":
                escaped = _text(node)[1:]
                return _ESCAPES.get(escaped, escaped) if len(escaped) == 1 else UNKNOWN
            case "string" | "template_string":
                return concatenate(*map(self.value, children))
            case "identifier" | "import" | "shorthand_property_identifier":
                return self._names.get(_text(node), Name(_text(node)))
            case "member_expression":
                return _member(self.value(field("object")), _text(field("property")))
            case "call_expression" | "new_expression":
                return self._call(field("function") or field("constructor"), field("arguments"))
            case "variable_declarator":
                self._bind(field("name"), self.value(field("value")))
            case "assignment_expression":
                self._bind(field("left"), self.value(field("right")))
            case "import_statement":
                self._import(node)
            case "array":
                return [self.value(each) for each in children]
            case "object":
                return dict(map(self._property, children))
            case "binary_expression":
                left, right = self.value(field("left")), self.value(field("right"))
                return concatenate(left, right) if _text(field("operator")) == "+" else UNKNOWN
            case "await_expression" | "parenthesized_expression" | "template_substitution" if len(children) == 1:
                return self.value(children[0])
            case _:
                self._walk(node)
        return UNKNOWN

    def _walk(self, node: "Node") -> None:
        """A parameter or a loop's variable hides what had its name before."""
        field = node.child_by_field_name
        parameters = field("parameters")
        for each in parameters.named_children if parameters else [field("parameter") or field("left")]:
            self._bind(each, UNKNOWN)
        for child in node.named_children:
            self.value(child)

    def _call(self, callee: "Node | None", given: "Node | None") -> Value:
        function = self.value(callee)
        arguments = [self.value(each) for each in given.named_children if each.type != "comment"] if given else []
        options = next((each for each in reversed(arguments) if isinstance(each, dict)), {})
        if not isinstance(function, Name):
            return UNKNOWN
        return self._recorder.call(_OTHER_SPELLINGS.sub("", function.dotted), arguments, options)

    def _property(self, node: "Node") -> tuple[str, Value]:
        if node.type != "pair":
            return _text(node) if node.child_count == 0 else "", self.value(node)
        return _text(node.child_by_field_name("key")).strip("'\""), self.value(node.child_by_field_name("value"))

    def _bind(self, target: "Node | None", value: Value) -> None:
        if target and target.type in ("identifier", "shorthand_property_identifier_pattern"):
            self._names[_text(target)] = value
        elif target and target.type == "object_pattern":
            for each in target.named_children:
                key = _text(each.child_by_field_name("key") or each)
                self._bind(each.child_by_field_name("value") or each, _member(value, key))

    def _import(self, node: "Node") -> None:
        module = Name(text_of(self.value(node.child_by_field_name("source"))))
        pending = list(node.named_children)
        while pending:
            each = pending.pop()
            if each.type == "import_specifier":
                name = each.child_by_field_name("name")
                self._bind(each.child_by_field_name("alias") or name, _member(module, _text(name)))
            else:
                self._bind(each, module)
                pending += each.named_children


def _member(owner: Value, name: str) -> Value:
    if owner == Name("process.env"):
        return variable(name)
    return member_name(owner, name)


def _text(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""
