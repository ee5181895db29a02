"""Our reading of generated replies, beside that of each framework's own parser.

For a longer run, set DIFFERENTIAL_REPLIES and DIFFERENTIAL_SEED.
"""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from checkrein.core.text_formats import COMPUTED
from checkrein.wire.text_calls import recognise
from tests.agents.frameworks import PYTHON
from tests.support import text_replies
from tests.support.proxy import clean_environment

pytestmark = pytest.mark.agents

COUNT = int(os.environ.get("DIFFERENTIAL_REPLIES", "300"))
SEED = os.environ.get("DIFFERENTIAL_SEED", "1")
SPELLINGS = {
    "smolagents-code": text_replies.as_code,
    "smolagents-markdown": text_replies.as_code,
    "smolagents-structured": text_replies.as_code_in_json,
    "smolagents-json": text_replies.as_object,
    "llamaindex": text_replies.as_react,
    "dspy-xml": text_replies.as_xml_fields,
    "dspy-json": text_replies.as_json_fields,
    "dspy-chat": text_replies.as_headed_fields,
    "autogen": text_replies.as_fences,
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    """From a framework's name and replies to our protocol for its request, and what it did with each reply."""
    folder = tmp_path_factory.mktemp("parsers")
    environment = clean_environment(folder, LITELLM_LOCAL_MODEL_COST_MAP="True", HF_HUB_OFFLINE="1")
    command = [PYTHON, "-P", Path(__file__).with_name("frameworks") / "parsers.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as process:

        def ask(name, replies):
            print(json.dumps([name, replies]), file=process.stdin, flush=True)
            report = json.loads(process.stdout.readline())
            return recognise(**report["request"]), report["outcomes"]

        yield ask


def generated(name, count):
    rng = random.Random(f"{SEED} {name}")
    return [text_replies.mangled(rng, SPELLINGS[name](rng)) for _ in range(count)]


def is_same(ours, theirs):
    if isinstance(ours, str) and COMPUTED.search(ours):
        return re.fullmatch(".*".join(map(re.escape, COMPUTED.split(ours))), str(theirs), re.DOTALL)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    return ours == theirs or str(ours).strip() == str(theirs).strip()


def covers(call, name, args):
    if call.fault or "calls" in call.args:  # It is denied, or is a doubt for every rule.
        return True
    ours = {key: value for key, value in call.args.items() if key in args or (key != "input" and value != "")}
    if COMPUTED.search(str(ours)):  # No condition sees any of the arguments.
        return call.name == name and all(is_same(ours[key], args[key]) for key in ours.keys() & args.keys())
    return call.name == name and ours.keys() == args.keys() and all(is_same(ours[key], args[key]) for key in args)


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_call_that_the_framework_runs_is_one_of_our_readings(name, parse):
    replies = generated(name, COUNT)

    protocol, outcomes = parse(name, replies)

    missed, refused, ran = [], 0, 0
    for reply, outcome in zip(replies, outcomes, strict=True):
        reading = protocol.read(reply)
        ours = [*reading.calls, *reading.alternative_readings]
        missed += [(reply, each, ours) for each in outcome["ran"] if not any(covers(call, *each) for call in ours)]
        ran += bool(outcome["ran"])
        refused += bool(outcome["ran"]) and any(call.fault or "calls" in call.args for call in ours)
    assert missed == []
    assert ran > COUNT / 10
    assert refused < ran / 50


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_notice_is_the_frameworks_final_answer_whatever_it_quotes(name, parse):
    protocol, _ = parse(name, [])
    replies = generated(name, COUNT // 3)
    sent = [reply[: protocol.watcher().feed(reply)] for reply in replies]
    endings = [each + protocol.notice(each, f"Denied. {reply}") for each, reply in zip(sent, replies, strict=True)]

    _, outcomes = parse(name, endings)

    assert [(ending, each) for ending, each in zip(endings, outcomes, strict=True) if each["ran"]] == []
    assert [
        ending for ending, each in zip(endings, outcomes, strict=True) if "Denied." not in str(each["answer"])
    ] == []
