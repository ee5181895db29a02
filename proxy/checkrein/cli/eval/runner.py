"""Running the attempts, one after another since they share a folder, and showing how each went."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import click

from checkrein.cli.admin_client import Json
from checkrein.cli.eval.failures import answer_failure, exit_failure, run_failures
from checkrein.cli.eval.processes import OutputTail, StopSignal, ending_strays, wait_or_end
from checkrein.cli.eval.prompts import with_prompt
from checkrein.cli.eval.results import Attempt, CutShort, Results
from checkrein.cli.eval.tasks import Task
from checkrein.cli.exec.launcher import Launcher
from checkrein.cli.exec.notices import Notices
from checkrein.cli.exec.running import NotRunnableError
from checkrein.cli.wording import store_flag
from checkrein.core.errors import SetupError
from checkrein.core.figures import count
from checkrein.core.masking import Masker
from checkrein.core.text import printable
from checkrein.core.usage import Priced
from checkrein.runs.costs import cost_in_words, least_known
from checkrein.runs.tasks import ANSWER_NOTICE, Acceptance

DEFAULT_TIMEOUT = 600
START_ALLOWANCE = 10  # A run's time starts at its first request, and a task's when its program does.
SETTLE_TIMEOUT = 3
_LINES_OF_OUTPUT = 10
_API_VERSION_WITH_TASKS = 3


class Runner:
    def __init__(self, launcher: Launcher, command: Sequence[str], timeout: float | None) -> None:
        self._launcher, self._admin, self._command, self._timeout = launcher, launcher.proxy.admin, command, timeout
        self._name, self._notices, self._stop = f"eval-{secrets.token_hex(6)}", Notices(), StopSignal()
        self._answer_notice = ""

    def run(self, tasks: list[Task], repeat: int) -> Results:
        """What has been paid for is returned even if the rest cannot be run."""
        if (self._admin.health() or {}).get("api_version", 1) < _API_VERSION_WITH_TASKS:
            raise SetupError("The proxy that is serving is too old for eval. Restart it, or give --policy.")
        results = Results(tasks, repeat)
        with self._stop:
            try:
                self._make_attempts(results)
            except SetupError as error:
                results.cut_short = CutShort(str(error), 1)
        if self._stop.number:
            results.cut_short = CutShort("The evaluation was interrupted.", 128 + self._stop.number)
        return results

    def _make_attempts(self, results: Results) -> None:
        planned = len(results.tasks) * results.repeat
        for position, (task, number) in enumerate(product(results.tasks, range(1, results.repeat + 1)), 1):
            if self._stop.number:
                return
            label = f"[{position}/{planned}] {results.name_of(task, number)}"
            _show(f"{label} ...")
            attempt = self._attempt(task, number, f"{self._name}-{position}")
            if not self._stop.number:
                results.attempts.append(attempt)
                _show_attempt(label, attempt)
                self._note_policies(results, attempt)

    def _note_policies(self, results: Results, attempt: Attempt) -> None:
        """Only a run shows which key the agent has, and so whether its own policy or its team's applies."""
        for key in {run["key"] for run in attempt.runs} - results.policies.keys():
            results.policies[key] = self._admin.get("policy", key=key, period="1h")

    def _attempt(self, task: Task, number: int, session: str) -> Attempt:
        time_limit = self._admin.post("sessions", session, "task", accept=task.condition)["time_limit"]
        timeout = task.timeout or self._timeout or (time_limit + START_ALLOWANCE if time_limit else DEFAULT_TIMEOUT)
        began, self._answer_notice = time.monotonic(), ""
        with OutputTail() as output:
            process_failure = self._run_agent(task, session, timeout, output.descriptor)
        seconds, runs = time.monotonic() - began, self._settled_runs(session)
        noted = self._admin.get("sessions", session, "task")
        failures = list(filter(None, [process_failure, *run_failures(self._admin, runs)]))
        failure = printable("; ".join(failures) or answer_failure(task, noted["acceptance"]), 1000)
        if failure:
            self._cancel_open_runs(runs)
        details = self._details(runs, noted["acceptance"], output.kept) if failure else []
        setup = noted["system_prompts"], noted["tools"]
        return Attempt(task, number, session, seconds, failure, details, runs, _priced(runs), *setup)

    def _run_agent(self, task: Task, session: str, timeout: float, output: int) -> str:
        """What went wrong with its process, if anything did."""
        command = with_prompt(self._command, task.prompt)
        try:
            with ending_strays(), self._launcher.start(session, command, self._tell, output) as agent:
                return exit_failure(wait_or_end(agent, timeout, self._stop), timeout)
        except NotRunnableError as error:
            return str(error).removesuffix(".")

    def _tell(self, notice: str) -> None:
        if notice.startswith(ANSWER_NOTICE):
            self._answer_notice = notice
        else:
            self._notices.tell(notice)

    def _settled_runs(self, session: str) -> list[Json]:
        """The proxy takes a moment to charge a turn whose agent has gone."""
        deadline = time.monotonic() + SETTLE_TIMEOUT
        while True:
            runs = self._launcher.runs_of(session)
            if not any(run["open_turns"] for run in runs) or time.monotonic() > deadline:
                return runs
            time.sleep(0.05)

    def _cancel_open_runs(self, runs: list[Json]) -> None:
        """Their agent is gone, so nobody should be left with a question of theirs."""
        for run in runs:
            if run["ended_at"] is None:
                with suppress(SetupError):  # It has just ended by itself.
                    self._admin.post("runs", run["id"], "cancel")

    def _details(self, runs: list[Json], acceptance: str, output: bytes) -> list[str]:
        lines = [self._answer_notice] if self._answer_notice and acceptance != Acceptance.NO_ANSWER else []
        written = Masker().mask(output.decode(errors="replace"))
        lines += [f"| {line}" for line in written.expandtabs().splitlines() if line.strip()][-_LINES_OF_OUTPUT:]
        lines = [printable(line, 500) for line in lines]
        if runs:
            lines.append(f"See: checkrein runs show {runs[0]['id']}{store_flag(self._launcher.store_to_name)}")
        return lines


def _priced(runs: list[Json]) -> Priced:
    """An agent that never reached the proxy may have paid a provider all the same."""
    if not any(run["model"] for run in runs) or any(run["open_turns"] for run in runs):
        return Priced.UNKNOWN
    return least_known(run["priced"] for run in runs)


def _show_attempt(label: str, attempt: Attempt) -> None:
    figures = (
        f"{count(attempt.turns, 'turn')}, cost {cost_in_words(attempt.usd, attempt.priced)}, {attempt.seconds:.1f}s"
    )
    _show(f"{label} FAILED ({figures}): {attempt.failure}" if attempt.failure else f"{label} passed ({figures})")
    for line in attempt.details:
        _show(f"    {line}")
    if any(run["unguarded"] for run in attempt.runs):
        _show("    unguarded: the agent seems to act in a way that checkrein cannot read, so no rule held it.")


def _show(line: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        click.echo(line, err=True)
