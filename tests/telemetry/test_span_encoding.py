"""Our encoder of spans against the SDK's."""

import random

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits
from opentelemetry.trace import SpanContext, SpanKind

from checkrein.core.usage import Priced
from checkrein.telemetry import otlp
from checkrein.telemetry.spans import FinishedSpan, SpanBatch

RESOURCE = Resource({"service.name": "ours"})
VALUES = ["", "text", "é😀\0", Priced.EXACT, True, False, 0, -5, 2**62, 0.0, 1.5, [], ["a", "b"], ("rule",), [1, 2]]
UNUSUAL = ["lone \ud83d", 2**70, {"a": 1}, b"bytes", [None]]


def random_span(rng, values):
    link = SpanContext(rng.getrandbits(128), rng.getrandbits(64), is_remote=True)
    return FinishedSpan(
        name=rng.choice(["steer", "chat gpt-é"]),
        kind=rng.choice([SpanKind.CLIENT, SpanKind.INTERNAL]),
        trace_id=rng.getrandbits(rng.choice([100, 128])),
        span_id=rng.getrandbits(rng.choice([40, 64])),
        parent_id=rng.choice([0, rng.getrandbits(64)]),
        start=rng.getrandbits(60),
        end=rng.getrandbits(60),
        attributes={f"key.{at}": rng.choice(values) for at in range(rng.randrange(12))},
        error=rng.choice(["", "denied"]),
        link=rng.choice([None, link]),
    )


@pytest.mark.parametrize("limit", [{}, {"max_attributes": 5}, {"max_attribute_length": 2}, {"max_links": 0}])
def test_any_batch_is_encoded_to_the_bytes_that_the_sdk_would_make(limit):
    rng = random.Random(21)
    for _ in range(100):
        values = VALUES + rng.choice([[], [], UNUSUAL])
        batch = SpanBatch([random_span(rng, values) for _ in range(rng.randrange(6))], RESOURCE, SpanLimits(**limit))

        assert otlp.encode(batch).SerializeToString() == encode_spans(list(batch)).SerializeToString()


def test_the_sdk_encodes_only_the_first_span_of_a_usual_batch(monkeypatch):
    rng, given = random.Random(21), []
    monkeypatch.setattr(otlp, "encode_spans", lambda spans: given.append(len(spans)) or encode_spans(spans))

    otlp.encode(SpanBatch([random_span(rng, VALUES) for _ in range(50)], RESOURCE, SpanLimits()))

    assert given == [1]
