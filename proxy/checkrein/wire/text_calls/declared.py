"""The tools that a prompt lists, in the many ways that prompts do."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from checkrein.wire.text_calls import lenient_json
from checkrein.wire.text_calls.bounds import TooMuchError, WorkLeft
from checkrein.wire.text_calls.signs import LISTED_FUNCTION, OFFER
from checkrein.wire.text_calls.syntax import TextTool

_MOST_TOOLS = 500
_STEPS = 80_000
_NAME = r"[A-Za-z_][\w.-]{0,99}+"
_BULLET = r"^[ ]{0,3}(?:[-*•>]|\d{1,3}[.)]|\(\d{1,3}\))?[ ]*+[*`]*+"
_PARAMETERS = r"\((?P<parameters>(?:[^()]|\([^()]*+\)){0,2000}+)\)"

_OFFER = re.compile(OFFER, re.IGNORECASE | re.MULTILINE)
_LISTED_FUNCTION = re.compile(LISTED_FUNCTION, re.IGNORECASE | re.MULTILINE)
_STUB = re.compile(rf"^[ ]{{0,4}}(?:async )?def (?P<name>\w{{1,100}}){_PARAMETERS}", re.MULTILINE)
_SIGNATURE = re.compile(rf"{_BULLET}(?P<name>{_NAME}){_PARAMETERS}[*`]*+ *+(?:[-:#\u2013\u2014]|$)", re.MULTILINE)
_ENTRY = re.compile(rf"{_BULLET}(?P<name>{_NAME})[*`]*+(?:\[[^\]\n]*+\]|:| [-\u2013\u2014] |$)", re.MULTILINE)
_HEADED = re.compile(
    r"Tool Name: (?P<spaced>\w[\w.-]{0,99}+(?: [\w.-]{1,99}+){1,9}+)(?=\nTool )"
    r"|(?:Tool Name: |BEGIN FUNCTION #\d+: "
    rf"|^#{{2,4}} (?=\S++\n(?:[^#\n].*\n){{0,9}}?(?:Description|Parameters):)"
    r"|<tool_name>(?=[^<]*+</tool_name>\s*+<desc))"
    rf"(?P<name>{_NAME})|(?P<described>\b{_NAME}), whose description",
    re.MULTILINE,
)
_DEFINITION = re.compile(r"""\{\s*+["'](?:name|description)["']\s*+:""")
_SCHEMA_FOLLOWS = re.compile(r"(?:\bargs:|Args:|[Aa]rguments:?|inputs:|[Pp]arameters:)\s*+(?=\{)")
_LISTED_PARAMETER = re.compile(r"^\s{0,8}(?:-|\(?\d+[.)])\s++(\w++):? \((\w++)", re.MULTILINE)
_CHOICES = re.compile(
    r"(?:one (?:name )?of:? |tools(?: are)?: )\[?((?:`?[\w.-]++`?, )*+`?[\w-]++`?)(?=[\])]|\.?$)", re.M
)
_NOT_TOOLS = re.compile(
    r"(?i)(thought|action|observation|question|answer|final|input|output|example|note|description|parameters|args"
    r"|arguments|returns|usage|format|important|rules|tool|result|begin|user|assistant|ai|human|e\.g\.?|task)s?"
)
_JSON_TYPES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object")},
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}


def declared_in(prompt: str) -> dict[str, TextTool]:
    work = WorkLeft(_STEPS)
    described = chain(_headed(prompt, work), _defined(prompt, work), _functions(prompt))
    return _by_name(chain(described, _listed(prompt, work), _choices(prompt)))


def functions_in(prompt: str) -> dict[str, TextTool]:
    """For code, where a word that is wrongly taken for a tool would make a call of a variable."""
    work = WorkLeft(_STEPS)
    tools = _by_name(chain(_functions(prompt), _defined(prompt, work), _headed(prompt, work)))
    return tools or declared_in(prompt)


def _by_name(tools: Iterator[TextTool]) -> dict[str, TextTool]:
    """The first description of a tool counts."""
    found: dict[str, TextTool] = {}
    with suppress(TooMuchError):
        for tool in islice(tools, 4 * _MOST_TOOLS):
            found.setdefault(tool.name, tool)
    return found


def _headed(prompt: str, work: WorkLeft) -> Iterator[TextTool]:
    """A heading for each tool, with a schema or a list of parameters under it."""
    headings = list(islice(_HEADED.finditer(prompt), _MOST_TOOLS))
    ends = [each.start() for each in headings[1:]]
    for heading, end in zip(headings, [*ends, len(prompt)], strict=False):
        name = heading["spaced"] or heading["name"] or heading["described"]
        yield _described(name, prompt[heading.end() : end][:20_000], work)


def _described(name: str, description: str, work: WorkLeft) -> TextTool:
    if follows := _SCHEMA_FOLLOWS.search(description):
        parsed = lenient_json.parse(description, follows.end(), work)
        if parsed:
            return _with_schema(name, parsed.value)
    return _with_types(name, dict(_LISTED_PARAMETER.findall(description)))


def _defined(prompt: str, work: WorkLeft) -> Iterator[TextTool]:
    """JSON, as a provider's API would take it."""
    for opening in _DEFINITION.finditer(prompt):
        parsed = lenient_json.parse(prompt[opening.start() : opening.start() + 20_000], 0, work)
        written = parsed.value if parsed else {}
        if isinstance(written.get("name"), str) and "description" in written:
            keys = ("parameters", "input_schema", "inputSchema", "args", "arguments")
            yield _with_schema(written["name"], next((written[key] for key in keys if key in written), None))


def _functions(prompt: str) -> Iterator[TextTool]:
    offer, entry = _OFFER.search(prompt), _LISTED_FUNCTION.search(prompt)
    starts = [*([offer.end()] if offer else []), *([entry.start()] if entry else [])]
    signatures = _SIGNATURE.finditer(prompt, min(starts)) if starts else ()
    # A line of example code is a bare call too, so a signature needs a bullet or a description.
    listed = (each for each in signatures if each[0].rstrip()[-1] != ")" or each.start("name") > each.start() + 1)
    for found in chain(_STUB.finditer(prompt), (each for each in listed if not re.search("[\"']\\)", each[0]))):
        flat = re.sub(r"\[[^\]]*+\]|\"[^\"]*+\"|'[^']*+'", "", found["parameters"])
        parameters = (re.match(r"\s*+([A-Za-z_]\w*+)\s*+(?::\s*+(\w++)\s*+(?:=|$))?", each) for each in flat.split(","))
        if found["name"] != "print":
            yield _with_types(found["name"], {each[1]: each[2] or "" for each in parameters if each})


def _listed(prompt: str, work: WorkLeft) -> Iterator[TextTool]:
    """A line for each tool, in the paragraphs that follow an offer of tools."""
    for offer in islice(_OFFER.finditer(prompt), 10):
        rest = prompt[offer.end() : offer.end() + 50_000].partition("\n")[2]
        for paragraph in filter(str.strip, rest.split("\n\n")):
            entries = [each for each in _ENTRY.finditer(paragraph) if not _NOT_TOOLS.fullmatch(each["name"])]
            if not (entries or _SIGNATURE.search(paragraph)):
                break
            ends = [each.start() for each in entries[1:]]
            for entry, end in zip(entries, [*ends, len(paragraph)], strict=False):
                work.step(10)
                yield _described(entry["name"], paragraph[entry.end() : end], work)


def _choices(prompt: str) -> Iterator[TextTool]:
    for found in _CHOICES.finditer(prompt):
        yield from (TextTool(name.strip("`")) for name in found[1].split(", "))


def _with_schema(name: str, written: Any) -> TextTool:
    """It may be a whole schema, or only its properties."""
    if not isinstance(written, dict):
        return TextTool(name)
    if isinstance(written.get("properties"), dict):
        return TextTool(name, tuple(written["properties"]), written)
    if not all(isinstance(each, dict) for each in written.values()):
        return TextTool(name, () if written.get("type") == "object" else tuple(written))
    properties = {key: _known_parts(each) for key, each in written.items()}
    return TextTool(name, tuple(written), {"type": "object", "properties": properties})


def _known_parts(schema: dict[str, Any]) -> dict[str, Any]:
    """Such lists have types of their own, and references to what they leave out."""
    is_standard = str(schema.get("type")) in _JSON_TYPES.values() and not schema.get("nullable")
    return schema if is_standard and "$ref" not in str(schema) else {}


def _with_types(name: str, types: dict[str, str]) -> TextTool:
    """A signature seldom says which parameters may be left out or be null, so all may."""
    properties = {
        key: {"type": [_JSON_TYPES[kind], "null"]} if kind in _JSON_TYPES else {} for key, kind in types.items()
    }
    return TextTool(name, tuple(types), {"type": "object", "properties": properties} if types else None)
