"""How an agent writes calls as text: the `text_calls` key of a policy, whose form the built-in formats share."""

import re
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from checkrein.core.sections import ANY_CASE, ONE_OR_MANY, Section, listed

# The names of calls that name no tool themselves.
SHELL_TOOL = "shell"
PYTHON_TOOL = "python_code"
EDIT_TOOL = "edit"

# The `kind` of a call found in Python code. Only in its arguments does COMPUTED stand for an unknown value.
IN_CODE = "in_code"
IN_LOOP = "in_loop"  # The same, for one that may be made any number of times.
CODE_KINDS = (IN_CODE, IN_LOOP)
COMPUTED = re.compile("«computed: [^»]*»")

NAME = "{name}"
ANSWER = "{answer}"
ARGUMENTS = "{arguments}"

Marker = Annotated[str, Field(max_length=100)]
Markers = Annotated[list[Annotated[Marker, Field(min_length=1)]], BeforeValidator(listed), ONE_OR_MANY]


def computed(description: str) -> str:
    """What stands in a call's arguments for a value that is known only when the code runs."""
    return f"«computed: {description.replace('»', '>')}»"


class Family(StrEnum):
    LINES = "lines"
    JSON = "json"
    TAGS = "tags"
    SHELL = "shell"
    PYTHON = "python"
    EDITS = "edits"


def _with_parameters(written: Any) -> Any:
    if isinstance(written, dict):
        return {name: listed(parameters) for name, parameters in written.items()}
    names = listed(written)
    return {name: [] for name in names} if all(isinstance(name, str) for name in names) else written


class TextFormat(Section):
    family: Annotated[Family, ANY_CASE]
    """lines has a label before the tool's name, json an object, tags XML-like tags, and shell and python a block."""
    name: Annotated[str, Field(min_length=1, max_length=100)] = "custom"
    """For the log."""
    signs: Markers = Field(default_factory=list)
    """Texts that must all be in a request's prompt or stop sequences. Unless set, the text under call."""
    call: Marker = ""
    """What opens a call, such as "Action:", "<tool_call>", "<function={name}>" or "```bash"."""
    end: Marker = ""
    """What closes a call. Unless set, the closing tag or fence that goes with call."""
    name_key: Marker = ""
    """In json, the key of the tool's name. The usual ones are read in any case."""
    input: Marker = ""
    """The label, key or tag of the arguments, such as "Action Input:", "args" or "<parameter={name}>"."""
    bare: bool = False
    """The agent may run a reply that has no markers, so nothing is sent before the whole reply is judged."""
    result: Markers = Field(default_factory=list)
    """What opens a result, such as "Observation:". Unless set, a result is the whole message after a call."""
    answer: Annotated[str, Field(max_length=1000)] = ANSWER
    """How a final answer is written, such as "Final Answer: {answer}". A denial is sent in this form."""
    final_tools: Markers = Field(default_factory=list)
    """Tools whose call is the final answer. They are not judged."""
    tools: Annotated[
        dict[str, list[str]], BeforeValidator(_with_parameters), WithJsonSchema({"type": ["object", "array", "string"]})
    ] = Field(default_factory=dict)
    """Tools beyond those that the prompt lists: their names, or each name with its parameters in order."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        examples = {Family.LINES: "Action:", Family.TAGS: "<tool>", Family.SHELL: "```bash", Family.PYTHON: "<code>"}
        is_in_json = self.family in (Family.SHELL, Family.PYTHON) and self.input
        is_unmarked = is_in_json or (self.family is Family.PYTHON and self.bare)
        if not self.call and self.family in examples and not is_unmarked:
            raise ValueError(
                f'a {self.family} format needs "call", the text that opens one: "{examples[self.family]}".'
            )
        if self.family is Family.LINES and not re.search(r"[^\s:*]", self.call):
            raise ValueError('"call" must be a label, such as "Action:".')
        if self.family is Family.TAGS and not re.fullmatch(r"<[^<>]+>", self.call):
            raise ValueError(
                'in a tags format, "call" is one tag, such as "<tool>", "<{name}>" or "<function={name}>".'
            )
        if self.family is Family.TAGS and self.input and not re.fullmatch(r"<[^<>]+>", self.input):
            raise ValueError('in a tags format, "input" is one tag, such as "<tool_input>" or "<parameter={name}>".')
        if not self.signs and not re.search(r"\w", self.call.partition(NAME)[0]):
            raise ValueError('this format needs "signs": texts in the prompt by which its requests are known.')
        if self.name_key and self.family is not Family.JSON:
            raise ValueError('"name_key" is only for the json family.')
        if ANSWER not in self.answer and ARGUMENTS not in self.answer:
            raise ValueError('"answer" must show where the text goes, as in "Final Answer: {answer}".')
        return self

    @property
    def closing(self) -> str:
        """Empty if a call ends with its line or its object."""
        if self.end:
            return self.end
        if tag := re.match(r"<([^\s=>]+)", self.call):
            return f"</{tag[1]}>"
        if bracketed := re.fullmatch(r"\[(\w+)\]", self.call):
            return f"[/{bracketed[1]}]"
        return "```" if self.call.startswith("```") else ""


class TextCalls(Section):
    mode: Annotated[Literal["auto", "off"], ANY_CASE] = "auto"
    """auto reads the calls that an agent's prompt asks for as text. off lets them pass unjudged."""
    formats: Annotated[list[TextFormat], BeforeValidator(listed)] = Field(default_factory=list)
    """Formats of your own, which are tried before the built-in ones."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, written: Any) -> Any:
        if isinstance(written, str | bool):
            written = {"mode": written}
        if isinstance(written, list):
            raise ValueError('write auto or off here, or list your own formats under "formats".')
        if isinstance(written, dict) and isinstance(written.get("mode"), bool):  # YAML reads a bare off as false.
            return written | {"mode": "auto" if written["mode"] else "off"}
        return written

    @model_validator(mode="after")
    def _uses_its_formats(self) -> Self:
        if self.formats and self.is_off:
            raise ValueError('"formats" would not be used, because the mode is off.')
        return self

    @property
    def is_off(self) -> bool:
        return self.mode == "off"

    @property
    def added_formats(self) -> list[TextFormat]:
        """These are read beside whatever else is recognised, and never in its place."""
        return []


class TextCallsUnderABaseline(TextCalls):
    """A format that came first could hide calls from the baseline, so those of a key's own policy are only added."""

    further_formats: list[TextFormat] = Field(default_factory=list)

    @property
    def added_formats(self) -> list[TextFormat]:
        return self.further_formats


TextCallsKey = Annotated[
    TextCalls,
    BeforeValidator(lambda written: written, json_schema_input_type=TextCalls | Literal["auto", "off"] | bool),
]
