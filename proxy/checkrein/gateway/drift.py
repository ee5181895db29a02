"""Noticing that an agent's tools, system prompt or served model have changed. Only names and digests are kept."""

import json

import re2

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.core.text import digest, printable
from checkrein.gateway.context import RequestContext
from checkrein.guard.launches.tasks import find_attempt, save_attempt
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.wire.request import Request

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
# What a prompt says of the day and the session is no change to it.
_PASSING = re2.compile(
    (
        r"\d{4}-\d\d-\d\dT?|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
        rf"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? {_MONTH} \d\d?,? \d{{4}}"
        rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH} \d{{4}}"
    ).encode()
)
_MOST_NAMED = 50


def compare_request(tx: Transaction, run: Run, context: RequestContext) -> None:
    """Agents have no names, so two requests are one agent's if they share their tools' names, or else their prompt."""
    caller, tools = context.caller, context.request.declared_tools()
    if run.is_launched:
        _note_for_a_task(tx, run, context.request)
    prompt = _prompt_digest("\n".join(context.request.prompt.opening_instructions))
    traits = {"tools": ",".join(sorted(tool.full_name for tool in tools)), "prompt": prompt}
    traits["name"] = caller.run_name or caller.session_name
    subjects = [digest(run.key, run.agent, kind, value) for kind, value in traits.items() if value]
    fingerprint = digest(prompt, jsontext.dumps([tool.declaration for tool in tools]).decode())
    found = next(((subject, row) for subject in subjects if (row := tx.repo.baseline(subject))), None)
    if not subjects or (found and found[0] == subjects[0] and found[1][0] == fingerprint):
        return
    definitions = {printable(tool.full_name): _definition(tool.declaration) for tool in tools}
    tx.repo.set_baseline(subjects, fingerprint, {"prompt": prompt, "tools": definitions}, tx.now)
    if not found:
        return
    before = jsontext.loads(found[1][1])
    if before["prompt"] != prompt:
        run.record_drift("system_prompt", tx.now, before=before["prompt"][:12], after=prompt[:12])
    if before["tools"] != definitions:
        old, new = before["tools"].keys(), definitions.keys()
        changed = {name for name in old & new if before["tools"][name] != definitions[name]}
        names = {"added": new - old, "removed": old - new, "changed": changed}
        run.record_drift("tools", tx.now, **{key: sorted(each)[:_MOST_NAMED] for key, each in names.items()})


def compare_served_model(tx: Transaction, run: Run, context: RequestContext, served: str) -> None:
    if not served or (served := printable(served)) == run.served_model:
        return
    run.set_served_model(served)
    asked = printable(context.request.prompt.model)
    subject = digest("model", context.head.target.name, asked)
    if (before := tx.repo.baseline(subject)) and before[0] == served:
        return
    tx.repo.set_baseline([subject], served, {}, tx.now)
    if before:
        run.record_drift("model", tx.now, model=asked, before=before[0], after=served)


def _note_for_a_task(tx: Transaction, run: Run, request: Request) -> None:
    """`eval` compares this with a file, which may have been saved in another folder and with another store."""
    if not (attempt := find_attempt(tx.repo, run.conversation)):
        return
    instructions = request.prompt.opening_instructions
    tools = {tool.full_name: tool.declaration for tool in request.declared_tools()}
    if protocol := request.text_protocol:
        instructions = instructions or request.prompt.rounds[0].user_text
        tools = {name: tool._asdict() for name, tool in protocol.tools.items()} | tools
    definitions = {printable(name): _definition(declaration) for name, declaration in tools.items()}
    attempt.add_setup(_prompt_digest("\n".join(instructions).replace(run.workspace, "")), definitions)
    save_attempt(tx.repo, run.conversation, attempt)


def _prompt_digest(instructions: str) -> str:
    return digest(_PASSING.sub(b"", instructions.encode(errors="replace")).decode()) if instructions else ""


def _definition(declaration: Json) -> str:
    return digest(
        json.dumps({key: each for key, each in declaration.items() if key != "cache_control"}, sort_keys=True)
    )
