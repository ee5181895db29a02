"""Each shortcut through a request's history, against the long way."""

import random
from collections import Counter
from unittest.mock import patch

import re2

from checkrein.core.conversation import Prompt, Result, Round
from checkrein.runs import step_hashes as hashes
from checkrein.runs.correlation import is_strong
from checkrein.runs.edits import locate_results
from checkrein.wire import result_status

NOISY = [
    *("ETA", "eta: ", "Left", " left", " remaining", "remaining=", "beta", "time", "took ", "_at", "request id", "pid"),
    *("12", "1.5", "308841", "deadbeef01", " at 0x", "s", " ms", "µs", "12:30:45", "2026-12-31T", "m", "é", "x"),
    *(" ", " ", ": ", "\n", "_", "-", "123e4567-e89b-12d3-a456-426614174000"),
]
MARKERS = [
    *("Error", "error executing", "an error occurred while running the tool", "<tool_use_error>", "Script failed"),
    *("Traceback (most recent call last)", "Process exited with code", "Exit code:", "<returncode>", '{"exit_code":'),
    *("The command ", "timed out", "TimeoutError", "terminated command after exceeding timeout", "deadline exceeded"),
    *("cancelled because it exceeded the timeout", " ", " ", "\n", "\n", "1", "0", ":", "ok"),
]
LIKE_ASCII = {"i": "\u0130\u0131I", "s": "\u017fS", "k": "\u212aK", "e": "E", "t": "T"}


def test_the_last_results_alone_are_located_as_they_are_among_all():
    rng = random.Random(21)
    ids, tools = ["", "call_0", "call_1", "call_a8Xk2Lp9", "getWeather2", "bash"], ["", "bash", "getWeather2"]
    for _ in range(500):
        results = [
            Result(rng.choice(ids), rng.choice(tools), rng.choice([[], ["a"], ["b"], ["a", "b"]]), {})
            for _ in range(rng.randrange(25))
        ]
        rounds = [Round(results=results[at : at + 3]) for at in range(0, len(results) + 1, 3)]
        prompt = Prompt("", [], rounds, [], "", False, True, False, 0, 0)
        seen, expected = Counter(), []
        for each in results:
            strong = is_strong(each.call_id, each.tool)
            identity = (each.call_id,) if strong else (each.call_id or each.tool, *each.texts)
            expected.append((each, seen[identity], strong, ""))
            seen[identity] += 1
        last = rng.randint(0, len(results))

        assert locate_results(prompt) == expected
        assert locate_results(prompt, last) == expected[len(results) - last :]


def test_noise_is_dropped_as_it_was_for_the_hashes_in_released_stores():
    others = [hashes._LABELLED_ID, hashes._LABELLED_TIME, hashes._CLOCK, hashes._DURATION, hashes._UUID]
    with_groups = re2.compile("|".join([f"({hashes._COUNTDOWN})", *others, f"({hashes._HEX})"]).encode())

    def drop(match):
        countdown, hex_digits = match.groups()
        return match.group() if countdown or (hex_digits and match.group().isdigit()) else b""

    rng = random.Random(21)
    for _ in range(5000):
        raw = "".join(rng.choices(NOISY, k=rng.randrange(16))).encode()

        assert hashes._without_noise(raw) == with_groups.sub(drop, raw)


def test_no_marker_is_missed_by_the_search_for_its_words():
    rng = random.Random(21)
    texts = ["".join(rng.choices(MARKERS, k=rng.randrange(5))) for _ in range(4000)]
    texts += ["".join(rng.choice(char + LIKE_ASCII.get(char, "")) for char in text) for text in texts]

    def statuses():
        return [result_status.classify(Result("", "", [text], {}), beside_attachments=False) for text in texts]

    quick = statuses()
    with patch.object(result_status, "_may_have_a_marker", lambda text: True):
        assert statuses() == quick
    assert set(quick) == {"ok", "empty", "error", "timeout"}
