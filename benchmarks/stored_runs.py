"""A store with a month of runs, written by the store's own code and not yet indexed."""

import time
from contextlib import closing
from itertools import accumulate
from random import Random

from checkrein.core.conversation import Caller
from checkrein.core.events import EventType, Record
from checkrein.core.masking import Masker
from checkrein.core.usage import Cost, Priced, Usage
from checkrein.guard.usage import TurnUsage, usage_fields
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.store.opening import open_store

RUNS, DAYS, TURNS = 100_000, 30, 3
TEAMS, KEYS, WORKSPACES, USERS, TOOLS, RULES = 8, 40, 30, 5000, 50, 20
COMMON_WORD, RARE_WORD = "config", "quokka"
WORDS = [COMMON_WORD, *(f"{Random(number).getrandbits(28):x}" for number in range(5000))]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def skewed(random, name, count):
    """Half of all runs have the first."""
    return f"{name}_{random.randrange(count) * random.randrange(2)}"


def new_run(number, at, random):
    owner = Random(number // 3)
    caller = Caller(key=skewed(owner, "key", KEYS), team=skewed(owner, "team", TEAMS))
    run = Run.start(f"session_{number // 3}", at, caller, f"model_{number % 2}")
    run.end_user, run.workspace = skewed(owner, "user", USERS), skewed(owner, "/work/app", WORKSPACES)
    for turn in range(1, TURNS + 1):
        model = "model_small" if turn == 2 and number % 3 == 0 else run.model
        run.turns, run.tool_calls = turn, turn
        run.add_side_usage(Usage(900, 90), 10_000, Priced.EXACT, False)
        run.record(EventType.TURN_STARTED, at, None, turn=turn, thread=1, model=model, reserved_tokens=1400)
        usage = usage_fields(TurnUsage(Usage(900, 90)), Cost(10_000, Priced.EXACT))
        ending = {"started_at": at - random.expovariate(0.3), "outcome": "replied", "failed": False, "status": 200}
        ending |= {"first_chunk_after": None, "response_id": "", "response_model": model, "finish_reason": "tool_calls"}
        run.record(EventType.TURN_COMPLETED, at, None, turn=turn, thread=1, model=model, **ending, **usage)
        # About 200 characters of arguments.
        words = random.choices(WORDS, cum_weights=WEIGHTS, k=20) + [RARE_WORD] * (number == 7)
        args = {"path": f"src/{words[0]}/{words[1]}.py", "command": " ".join(words[2:])}
        call = {"turn": turn, "thread": 1, "position": 0, "call_id": f"call_{turn}"}
        call["tool"] = skewed(random, "tool", TOOLS)
        verdict = {"verdict": "allow" if random.randrange(50) else "deny", "rules": [skewed(random, "rule", RULES)]}
        run.record(EventType.CALL_PROPOSED, at, {"args": args}, **call, namespace="")
        run.record(EventType.CALL_DECIDED, at, None, **call, **verdict, enforced=True, reason="")
    run.end(StopReason.FINAL_ANSWER if number % 10 else StopReason.DENIED, at)
    return run


def fill(location, runs=RUNS):
    """Returns the last run."""
    random, now, masker = Random(1), time.time(), Masker()
    with closing(open_store(location)) as store:
        for first in range(0, runs, 1000):
            with store.session() as repo:
                for number in range(first, min(first + 1000, runs)):
                    run = repo.add_run(new_run(number, now - DAYS * 86400 * (1 - number / runs), random))
                repo.flush(Record.CALLS, masker)
    return run
