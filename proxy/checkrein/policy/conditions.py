"""CEL conditions, which are true, false, or cannot be evaluated."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, WithJsonSchema

from checkrein.core import jsontext
from checkrein.core.yamlfile import suggestion
from checkrein.policy.condition_cost import ConditionCost
from checkrein.policy.memory.arithmetic import DECIMAL_FUNCTIONS, with_decimal_sums

_FUNCTIONS = (
    "all contains double endsWith exists exists_one fact filter has indexOf int join lowerAscii map matches replace "
    "size split startsWith string substring trim type upperAscii"
)
# The library cuts a string at a NUL, so "ls\0; rm x" would equal "ls", and it fails on a lone surrogate.
_MISREAD = re.compile("[\0\ud800-\udfff]")
_DEEPEST = 100
_FACT_NAME = re.compile(r"""\bfact\s*\(\s*(?:["']([^"']*)["'])?""")
_NAMED_FACT = re.compile(r"""\bfact\s*\(\s*["']([^"']*)["']\s*([,)])""")

FactLookup = Callable[[str, Any], Any]  # By name and key, or None for no key. It may raise LookupError.


class RunFacts(NamedTuple):
    """What a condition sees as `run`."""

    id: str = ""
    name: str = ""
    session: str = ""
    turns: int = 0
    tool_calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    user: str = ""
    key: str = ""
    team: str = ""


# Declared one by one, so that `run.trns` is caught when the file loads.
_RUN = tuple(f"run.{fact}" for fact in RunFacts._fields)
OVER_A_CALL = ("tool", "args", *_RUN)
OVER_A_REQUEST = ("model", "message", *_RUN)
OVER_AN_ANSWER = ("answer", "json", "run.called", "run.succeeded", *_RUN)
OVER_ARGUMENTS = ("tool", "args")
OVER_A_RESULT = (*OVER_ARGUMENTS, "result")
_TEXTS = ("tool", "model", "message", "answer")


class Scope:
    """The variables of a condition, built when a condition first needs them."""

    def __init__(self, run: RunFacts, written: Callable[[], dict[str, Any]], fact: FactLookup | None = None) -> None:
        self._run, self._written, self.fact = run, written, fact

    @cached_property
    def variables(self) -> dict[str, Any]:
        """A variable that would be misread is left out, which makes it an error to use."""
        readable = {name: value for name, value in self._written().items() if _is_readable(value)}
        return readable | dict(zip(_RUN, self._run, strict=True))


class Expression:
    def __init__(self, source: str, variables: tuple[str, ...]) -> None:
        """Raises ValueError, with the cause."""
        self.source = source
        try:
            self._expression = _environment(variables).compile(source)
        except (RuntimeError, TypeError) as error:
            raise ValueError(_explain(str(error), variables)) from None
        self._cost = ConditionCost(source)
        self.fact_names: list[str] = _FACT_NAME.findall(source)
        self._with_decimals = None
        if self.fact_names:
            with suppress(RuntimeError):  # What it adds is not doubles.
                self._with_decimals = _environment(variables).compile(with_decimal_sums(source))

    @property
    def fact_readings(self) -> list[tuple[str, bool]]:
        """Each fact that it names, and whether it gives a key."""
        return [(name, after == ",") for name, after in _NAMED_FACT.findall(self.source)]

    def value_in(self, scope: Scope) -> Any:
        """Raises ValueError if it cannot be evaluated."""
        if self._cost.is_too_high(scope.variables):
            raise ValueError("it would take too long")
        functions = _fact_functions(scope.fact) if self.fact_names and scope.fact else None
        if self._with_decimals:
            with suppress(ValueError):  # It may join texts or lists, which only the plain operator does.
                return _evaluate(self._with_decimals, scope, functions)
        return _evaluate(self._expression, scope, functions)


def _evaluate(compiled: Any, scope: Scope, functions: list[Any] | None) -> Any:
    from cel_expr_python import cel  # Imported late, to save memory in a policy with no condition.

    try:
        outcome = compiled.eval(data=scope.variables, functions=functions)
    except RuntimeError as error:
        raise ValueError(str(error)) from None
    if outcome.type() == cel.Type.ERROR:
        raise ValueError(outcome.value())
    return outcome.plain_value()


class Condition(Expression):
    def __init__(self, source: str, variables: tuple[str, ...]) -> None:
        """Raises ValueError, with the cause, for anything but an expression that can be true or false."""
        from cel_expr_python import cel

        super().__init__(source, variables)
        self.reads_message = bool(re.search(r"\bmessage\b", source))
        self.reads_counters = bool(re.search(r"\brun\b(?!\.(id|name|session|called|succeeded)\b)", source))
        if self._expression.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("the condition must come out true or false.")

    def evaluate(self, scope: Scope) -> bool | None:
        try:
            outcome = self.value_in(scope)
        except ValueError:
            return None
        return outcome if isinstance(outcome, bool) else None


def _expression_compiler(variables: tuple[str, ...]) -> BeforeValidator:
    def compile_expression(written: Any) -> Expression:
        if not isinstance(written, str | int | float):
            raise ValueError("give one CEL expression, such as: args.order_id")
        return Expression(str(written).lower() if isinstance(written, bool) else str(written), variables)

    return BeforeValidator(compile_expression)


def _compiler(variables: tuple[str, ...]) -> BeforeValidator:
    def compile_condition(written: Any) -> Condition:
        # An empty `when:` is an error rather than no condition, which would widen the rule.
        if not isinstance(written, str | bool):
            raise ValueError("a condition is one CEL expression, such as: args.amount > 100")
        return Condition(written if isinstance(written, str) else str(written).lower(), variables)

    return BeforeValidator(compile_condition)


_AS_TEXT = WithJsonSchema({"type": "string"})
CallCondition = Annotated[Condition | None, _compiler(OVER_A_CALL), _AS_TEXT]
RequestCondition = Annotated[Condition | None, _compiler(OVER_A_REQUEST), _AS_TEXT]
AnswerCondition = Annotated[Condition | None, _compiler(OVER_AN_ANSWER), _AS_TEXT]
ArgumentsExpression = Annotated[Expression | None, _expression_compiler(OVER_ARGUMENTS), _AS_TEXT]
ResultExpression = Annotated[Expression | None, _expression_compiler(OVER_A_RESULT), _AS_TEXT]


def evaluate_both(when: Condition | None, unless: Condition | None, scope: Scope) -> bool | None:
    required = when.evaluate(scope) if when else True
    if required is False:
        return False
    excepted = unless.evaluate(scope) if unless else False
    if excepted is True:
        return False
    return None if None in (required, excepted) else True


@cache
def _environment(variables: tuple[str, ...]) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    types = {name: cel.Type.STRING if name in _TEXTS else cel.Type.DYN for name in variables}
    overloads = [cel.Overload(f"fact_{at}", cel.Type.DYN, each) for at, each in enumerate(_fact_parameters())]
    functions = []
    if variables in (OVER_A_CALL, OVER_AN_ANSWER):
        functions.append(cel.FunctionDecl("fact", overloads))
        for name in DECIMAL_FUNCTIONS:
            overloads = [cel.Overload(f"{name}_{at}", cel.Type.DOUBLE, each) for at, each in enumerate(_operands())]
            functions.append(cel.FunctionDecl(name, overloads))
    return cel.NewEnv(variables=types, extensions=[ext_strings.ExtStrings()], functions=functions)


def _fact_parameters() -> list[list[Any]]:
    from cel_expr_python import cel

    keys = (cel.Type.STRING, cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE, cel.Type.BOOL)
    return [[cel.Type.STRING], *([cel.Type.STRING, key] for key in keys)]


def _operands() -> list[list[Any]]:
    """CEL adds no int to a double, but a model writes an amount as 5 or as 5.5."""
    from cel_expr_python import cel

    double, whole = cel.Type.DOUBLE, cel.Type.INT
    return [[double, double], [double, whole], [whole, double]]


def _fact_functions(fact: FactLookup) -> list[Any]:
    """They are bound for one evaluation, since each session has its own facts."""
    from cel_expr_python import cel

    return [
        *(cel.Function("fact", each, False, lambda name, key=None: fact(name, key)) for each in _fact_parameters()),
        *(cel.Function(name, kinds, False, each) for name, each in DECIMAL_FUNCTIONS.items() for kinds in _operands()),
    ]


def _is_readable(value: Any) -> bool:
    if isinstance(value, str):
        return not _MISREAD.search(value)
    if jsontext.is_deeper_than({"": value}, _DEEPEST + 1):
        return False
    # JSON escapes both. An escaped backslash is taken out first, since it may stand before a plain "u0000".
    written = jsontext.dumps(value).replace(b"\\\\", b"")
    return b"\\u0000" not in written and b"\\ud" not in written


def _explain(message: str, variables: tuple[str, ...]) -> str:
    if "undeclared reference to 'fact'" in message:
        return "fact() can be used only in a rule on calls, and in answer.accept."
    if re.search(r"no matching overload .* applied to '\((double, int|int, double)\)'", message):
        return "CEL does not mix whole numbers and doubles here. Write 100.0 for 100, or use double()."
    if unknown := re.search(r"undeclared reference to '([^']+)'", message):
        name = unknown[1] if unknown[1].startswith("run.") else unknown[1].partition(".")[0]
        known = [each for each in (*variables, *_FUNCTIONS.split()) if "." in each or "." not in name]
        return f'the condition uses the unknown name "{name}". {suggestion(name, known)}'
    cause = re.sub(r"^.*?<input>:-?\d+:-?\d+: ", "", message.partition("\n")[0])
    return f"the condition is not valid CEL: {cause}. CEL writes && || ! and ==, with text in plain quotes."
