"""From a policy file and its includes to the policy in force."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from checkrein.core.calls import STRICTEST_FIRST, Effect
from checkrein.core.text import digest
from checkrein.core.yamlfile import Document, FileError, read_source, suggestion
from checkrein.policy.decider import Active, Policy, RuleT
from checkrein.policy.schema import Mode, PolicyFile

PACK_PREFIX = "pack:"
MAX_FILES = 100

# The bytes of every file that a load read or tried to read, by which a watcher knows when to load again.
Sources = dict[Path, bytes | None]
SectionT = TypeVar("SectionT", bound=BaseModel)


@dataclass(frozen=True)
class _Layer:
    document: Document
    file: PolicyFile
    mode: Mode


def load_policy(reference: str, sources: Sources | None = None) -> Policy:
    """Load a file or `pack:NAME`, or raise FileError. `sources` is filled either way."""
    sources = {} if sources is None else sources
    try:
        layers = _gather(reference, Path(), None, (), sources)
    except LookupError as error:
        raise FileError([f"{reference}: {error}"]) from None
    top = layers[-1]
    if top.file.version is None:
        raise FileError([top.document.problem((), '"version" is missing. Start the file with "version: 1".')])
    deciding = _layer_with_default(layers)
    settings = PolicyFile()
    for layer in layers:
        settings = _overlay(settings, layer.file)
    return Policy(
        revision=digest(*((raw or b"").hex() for raw in sources.values()))[:12],
        default=deciding.file.default or Effect.DENY,
        enforced=deciding.mode is Mode.ENFORCE,
        rules=tuple(rule for layer in layers for rule in _activate(layer, "rules", layer.file.rules)),
        request_rules=tuple(rule for layer in layers for rule in _activate(layer, "requests", layer.file.requests)),
        settings=settings,
    )


def packs_folder() -> Path:
    package = Path(__file__).parent.parent
    shipped = package / "packs"
    # An editable install has no copy of its own, and uses the repository's.
    return shipped if shipped.is_dir() else package.parent.parent / "policies"


def _gather(reference: str, folder: Path, mode: Mode | None, above: tuple[Path, ...], sources: Sources) -> list[_Layer]:
    """The file's includes, depth first, and then the file. Raises LookupError if the file itself is not to be had."""
    path = _locate(reference, folder)
    if path.resolve() in above:
        raise LookupError("it includes itself, directly or through other files.")
    if len(sources) >= MAX_FILES:
        raise LookupError(f"a policy may include at most {MAX_FILES} files.")
    sources[path] = None
    try:
        raw = sources[path] = read_source(path)
    except OSError as error:
        raise LookupError(f"cannot read the file: {error.strerror}.") from None
    document = Document.parse(reference if reference.startswith(PACK_PREFIX) else str(path), raw)
    file = document.validate(PolicyFile)
    # A mode reaches down into includes but never up, so that including a file cannot switch a deny off.
    mode = mode or file.mode
    layers: list[_Layer] = []
    for position, include in enumerate(file.include):
        try:
            layers += _gather(include, path.parent, mode, (*above, path.resolve()), sources)
        except LookupError as error:
            raise FileError([document.problem(("include", position), f'include "{include}": {error}')]) from None
    layers.append(_Layer(document, file, mode or Mode.ENFORCE))
    return list({(layer.document.name, layer.mode): layer for layer in layers}.values())


def _locate(reference: str, folder: Path) -> Path:
    if not reference.isprintable():
        raise LookupError("the name holds a control character.")
    if not reference.startswith(PACK_PREFIX):
        return folder / Path(reference).expanduser()
    name = reference.removeprefix(PACK_PREFIX).strip().lower()
    packs = {path.stem: path for path in sorted(packs_folder().glob("*.yaml"))}
    if name not in packs:
        raise LookupError(f"there is no such pack. {suggestion(name, packs)}")
    return packs[name]


def _layer_with_default(layers: list[_Layer]) -> _Layer:
    """The top file if it sets a default, or else the include with the strictest."""
    top = layers[-1]
    if top.file.default:
        return top
    if candidates := [layer for layer in layers if layer.file.default]:
        return min(candidates, key=lambda layer: (layer.mode is Mode.REPORT, STRICTEST_FIRST.index(layer.file.default)))
    cause = '"default" is missing. Add "default: allow" or "default: deny", here or in an include.'
    raise FileError([top.document.problem((), cause)])


def _overlay(under: SectionT, over: SectionT) -> SectionT:
    """`under`, with each setting that `over` writes put in its place."""
    written: dict[str, Any] = {}
    for name in over.model_fields_set:
        old, new = getattr(under, name), getattr(over, name)
        if isinstance(old, BaseModel) and isinstance(new, BaseModel):
            new = _overlay(old, new)
        elif isinstance(old, dict):
            new = old | new
        written[name] = new
    return under.model_copy(update=written)


def _activate(layer: _Layer, key: str, written: list[RuleT]) -> list[Active[RuleT]]:
    rules: dict[str, Active[RuleT]] = {}
    for position, rule in enumerate(written):
        id = rule.id or f"{Path(layer.document.name).stem}-{position + 1}"
        if id in rules:
            raise FileError([layer.document.problem((key, position, "id"), "another rule has the same id.")])
        rules[id] = Active(rule, id, enforced=(rule.mode or layer.mode) is Mode.ENFORCE)
    return list(rules.values())
