"""A random history of runs in a store, with a plain record of what each did."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from checkrein.core.conversation import Caller
from checkrein.core.events import EventType, Record
from checkrein.core.masking import Masker
from checkrein.core.usage import Priced, Usage
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import Turn
from checkrein.store.opening import open_store

TOOLS, RULES, MODELS = ["read", "Read", "read_file"], ["a", "ab", "c:d"], ["big", "small:7b", "unpriced"]
NEVER = 10**11  # Every run has gone quiet by then.
WORDS = ["push", "50%", "a_b", "aXb", "Ünï", "back\\slash"]


@dataclass
class MadeCall:
    identity: dict
    tool: str
    rules: list
    verdicts: list
    text: str


@dataclass
class MadeRun:
    run: Run
    calls: list = field(default_factory=list)
    models: Counter = field(default_factory=Counter)  # The tokens of each.


class History:
    """Runs take turns, end and are reopened. Now and then some of them are indexed."""

    def __init__(self, location, chance, start_time=lambda: 1_800_000_000):
        self.store = open_store(location if "://" in location else Path(location))
        self.runs, self._chance, self._start_time = {}, chance, start_time

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.store.close()

    def go_on(self, steps):
        chance = self._chance
        with self.store.session() as repo:
            for _ in range(steps):
                made = (
                    chance.choice([*self.runs.values()][-8:]) if self.runs and chance.random() < 0.7 else self._start()
                )
                self._step(made)
                repo.add_run(made.run)
                repo.flush(Record.CALLS, Masker())
                made.run.new_events.clear()
                repo.forget_loaded_runs()
                if chance.random() < 0.3:
                    due = sorted(repo.runs_to_index(NEVER, 100))
                    repo.index_runs(chance.sample(due, chance.randint(0, len(due))), chance.choice([0, NEVER]))

    def remove_runs(self, before):
        with self.store.session() as repo:
            repo.remove_runs(before, before, 5)
            self.runs = {id: made for id, made in self.runs.items() if repo.find_run(id)}

    def _start(self):
        chance = self._chance
        caller = Caller(team=chance.choice(["", "a", "b"]), end_user=chance.choice(["", "ana"]))
        run = Run.start("session", self._start_time(), caller, chance.choice(MODELS))
        run.id = f"{run.id[:-8]}{chance.getrandbits(32):08x}"
        return self.runs.setdefault(run.id, MadeRun(run, models=Counter({run.model: 0})))

    def _step(self, made):
        chance, run = self._chance, made.run
        if not run.is_open:
            run.resume(run.started_at)
        if asked := [each for each in made.calls if each.verdicts == ["ask"] and chance.random() < 0.5]:
            self._judge(run, asked[0], "deny")
        self._take_turn(made)
        for position in range(chance.randrange(3)):
            tool, text = chance.choice(TOOLS), " ".join(chance.sample(WORDS, 2))
            identity = {"turn": run.turns, "position": position, "call_id": "same", "tool": tool}
            made.calls.append(MadeCall(identity, tool, chance.sample(RULES, chance.randrange(3)), [], text))
            run.record(EventType.CALL_PROPOSED, run.started_at, {"args": {"w": [text]}}, **identity)
            self._judge(run, made.calls[-1], chance.choice(["allow", "ask", "deny"]))
        if chance.random() < 0.6:
            run.end(chance.choice([StopReason.FINAL_ANSWER, StopReason.ABANDONED]), run.started_at)

    def _take_turn(self, made):
        chance, run = self._chance, made.run
        model, usage = chance.choice([run.model] * 4 + MODELS), Usage(chance.randrange(1, 999), chance.randrange(99))
        priced, micro_usd = (Priced.UNKNOWN, 0) if model == "unpriced" else (Priced.EXACT, chance.randrange(10**6))
        run.open_turn(turn := Turn(run.id, run.turns + 1, 1, run.started_at, None, 0, 0, 0))
        run.close_turn(turn, usage, micro_usd, priced, False)
        used = {"input_tokens": usage.input, "output_tokens": usage.output, "priced": priced, "model": model}
        usd = None if priced is Priced.UNKNOWN else micro_usd / 1e6
        run.record(EventType.TURN_COMPLETED, run.started_at + 1, None, **used, usd=usd, started_at=run.started_at)
        made.models[model] += usage.input + usage.output

    def _judge(self, run, call, verdict):
        call.verdicts.append(verdict)
        judged = {"verdict": verdict, "rules": call.rules, "enforced": True}
        run.record(EventType.CALL_DECIDED, run.started_at, None, **call.identity, **judged)
