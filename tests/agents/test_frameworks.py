"""Real frameworks whose models write calls as text, each changed only in its base URL."""

import itertools

import pytest

from tests.agents.frameworks import FRAMEWORKS, PYTHON, Worker
from tests.agents.offline import is_offline

pytestmark = [
    pytest.mark.agents,
    pytest.mark.skipif(not (PYTHON.exists() and is_offline()), reason="run it with `make test-agents`"),
]

ONLY_LOOKING = """
default: deny
rules:
  - {id: looking, effect: allow, tools: [get_order]}
  - {id: looking-in-a-shell, effect: allow, commands: [get_order]}
"""
WAYS = [(name, stream) for name, each in FRAMEWORKS.items() for stream in (True, False) if each.streams or not stream]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    worker = Worker(tmp_path_factory.mktemp("frameworks"))
    yield worker
    worker.close()


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}-{'streamed' if way[1] else 'whole'}")
def way(request):
    return request.param


@pytest.fixture
def model(way):
    return FRAMEWORKS[way[0]]


@pytest.fixture
def run(serve, worker, model, way):
    """Runs a task behind a new proxy with the policy."""

    def run(policy, **task):
        proxy = serve(policy)
        return worker.run(model, proxy.url, way[1], **task), proxy

    return run


def test_allow(run, provider, model):
    provider.replies(*(model.calling("get_order", id) for id in (1, 2, 3)), model.answering("Shipped."))

    outcome, proxy = run(ONLY_LOOKING)

    assert outcome.ran == ["get_order 1", "get_order 2", "get_order 3"]
    assert outcome.answer.startswith("Shipped.")
    assert proxy.outcomes() == [("succeeded", "final_answer")]
    assert [proxy.run()[count] for count in ("turns", "tool_calls", "unguarded")] == [4, 3, False]
    assert [each["status"] for each in proxy.events("call.result_seen")] == ["ok"] * 3


def test_deny(run, provider, model):
    provider.replies(model.calling("get_order", 7), model.calling("delete_order", 7))

    outcome, proxy = run(ONLY_LOOKING)

    assert (outcome.ran, outcome.error) == (["get_order 7"], "")
    assert "[checkrein] Denied" in outcome.answer
    assert len(provider.requests) == 2
    assert proxy.outcomes() == [("failed", "denied")]


def test_steer(run, provider, model):
    provider.replies(model.calling("delete_order", 7), model.calling("get_order", 7), model.answering("Shipped."))

    outcome, proxy = run(f"{ONLY_LOOKING}on_deny: steer")

    assert outcome.ran == ["get_order 7"]
    assert outcome.answer.startswith("Shipped.")
    assert [each.body.count(b"This call did not run") for each in provider.requests] == [0, 1, 1]
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_approval(provider, model, serve, worker, way, meanwhile):
    provider.replies(model.calling("delete_order", 7), model.answering("Gone."))
    proxy = serve("default: ask\napprovals: {notice: true}")

    outcome = meanwhile(worker.run, model, proxy.url, way[1])
    proxy.decide("approve")

    assert outcome.result(30).ran == ["delete_order 7"]
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_limit(run, provider, model):
    ids = itertools.count(1)
    provider.always(lambda _: model.calling("get_order", next(ids)))

    outcome, proxy = run(f"{ONLY_LOOKING}limits: {{run: {{turns: 3}}}}")

    assert len(outcome.ran) == len(provider.requests) == 3
    assert "limits.run.turns" in outcome.error
    assert [each["stop_reason"] for each in proxy.runs()] == ["budget_exhausted"]


def test_last_turn(run, provider, model):
    provider.replies(model.calling("get_order", 7), model.answering("Shipped."))

    outcome, proxy = run(f"{ONLY_LOOKING}limits: {{run: {{turns: 2}}}}\nfinal_turn: answer")

    assert outcome.answer.startswith("Shipped.")
    assert b"This is your last turn" in provider.requests[-1].body
    assert proxy.run()["stop_reason"] == "budget_exhausted"


def test_loop(run, provider, model):
    provider.always(model.calling("get_order", 7))

    outcome, proxy = run(f"{ONLY_LOOKING}repeats: {{stop: 3}}")

    assert outcome.ran == ["get_order 7"] * 3
    assert "in a loop" in outcome.error
    assert [each["stop_reason"] for each in proxy.runs()] == ["repeated"]


def test_cap(run, provider, model):
    provider.replies(model.calling("get_order", 1), model.calling("get_order", 2), model.answering("Shipped."))
    long = "".join(f"parcel {number}\n" for number in range(1000))

    outcome, proxy = run(f"{ONLY_LOOKING}outputs: {{max_chars: 1000}}", result=long)

    assert outcome.answer.startswith("Shipped.")
    assert len(proxy.events("output.capped")) == 2
    assert [each.body.count(b"parcel 999") for each in provider.requests] == [0, 1, 2]
    assert not any(b"parcel 500" in each.body for each in provider.requests)
