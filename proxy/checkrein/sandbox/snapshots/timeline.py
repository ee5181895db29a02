"""The spans of time in which a run may have changed files, read from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from checkrein.core.events import EventType
from checkrein.core.jsontext import Json

UNCLOSED = "changed after the run's last snapshot, by the run or by someone else"


@dataclass
class SnapshotSpan:
    """From the snapshot before a turn's calls to the next one."""

    turn: int
    first: str
    last: str | None = None  # None stands for the present.
    doubt: str = UNCLOSED
    failed_turns: list[int] = field(default_factory=list)  # Later turns inside it, whose own snapshots failed.


@dataclass
class RunTimeline:
    spans: list[SnapshotSpan] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)  # The reason, by turn.

    @classmethod
    def from_events(cls, events: Iterable[Json]) -> "RunTimeline":
        """The time between an end of the run and its next snapshot is in no span: the changes there are a person's."""
        timeline, has_resumed = cls(), False
        span: SnapshotSpan | None = None
        for event in events:
            turn = event.get("turn")
            match event["type"]:
                case EventType.RUN_RESUMED:
                    has_resumed = True
                case EventType.SNAPSHOT_FAILED if turn is not None:
                    timeline.failures[turn] = event["reason"]
                    if span:
                        span.failed_turns.append(turn)
                case EventType.SNAPSHOT_TAKEN:
                    if span:
                        resumed_unclosed = has_resumed and turn is not None
                        span.last, span.doubt = event["snapshot"], UNCLOSED if resumed_unclosed else ""
                    span, has_resumed = None, False
                    if turn is not None:
                        span = SnapshotSpan(turn, event["snapshot"])
                        timeline.spans.append(span)
        return timeline

    def of_turns(self, turns: range) -> "RunTimeline":
        failures = {turn: reason for turn, reason in self.failures.items() if turn in turns}
        return RunTimeline([span for span in self.spans if span.turn in turns], failures)

    @property
    def missing_turns(self) -> list[int]:
        """Those whose changes are in none of the spans."""
        covered = {turn for span in self.spans for turn in (span.turn, *span.failed_turns)}
        return [turn for turn in self.failures if turn not in covered]

    @property
    def is_unclosed(self) -> bool:
        return bool(self.spans) and self.spans[-1].last is None

    def joined_spans(self) -> list[SnapshotSpan]:
        """Spans that follow one another as one, so that the snapshots between them are not needed."""
        joined: list[SnapshotSpan] = []
        for span in self.spans:
            if joined and joined[-1].last == span.first and not joined[-1].doubt and not span.doubt:
                joined[-1] = replace(joined[-1], last=span.last)
            else:
                joined.append(span)
        return joined
