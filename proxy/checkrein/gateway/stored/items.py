"""Taking out of a stored history the calls that its agent never had."""

from functools import partial
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.jsontext import Json
from checkrein.core.notices import unreleased_notice
from checkrein.gateway.stored.records import signature, signatures_of_released
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.store.base import Store
from checkrein.store.repository import Repository
from checkrein.wire.frames import Frame
from checkrein.wire.request import Request
from checkrein.wire.stored import StoredFormat


class HistoryFilter(NamedTuple):
    stored: StoredFormat
    request: Request  # Its reader finds the calls.
    key: str
    session: str  # Empty if the history is of no session that we know.
    written: list[str]  # The signatures of calls that the agent itself has added.

    async def withhold_calls(self, document: Json, store: Store) -> bool:
        """Put a notice in place of each item with such a call. True if there was one."""
        if not (found := self.calls_by_item(document)):
            return False
        had = await store.read(partial(self._calls_had, calls=[call for _, calls in found for call in calls]))
        withheld = [item for item, calls in found if not all(signature(call) in had for call in calls)]
        for item in withheld:
            notice = self.stored.notice_for(item, unreleased_notice())
            item.clear()
            item.update(notice)
        return bool(withheld)

    def calls_by_item(self, document: Json) -> list[tuple[Json, list[Call]]]:
        found = []
        for item in self.stored.history_in(document):
            reader, whole = self.request.reader(), jsontext.dumps(self.stored.as_reply(item))
            reader.see_whole(Frame(whole, whole))
            if calls := reader.reply().calls:
                found.append((item, calls))
        return found

    def _calls_had(self, repo: Repository, calls: list[Call]) -> set[str]:
        """Those that were released in the session, or in another under an id that is theirs alone."""
        had = {*self.written, *signatures_of_released(repo.calls_surely_released(self.session))}
        for call in (each for each in calls if signature(each) not in had):
            if place := repo.find_correlation(correlation_id_of_reply(call.id, self.key)):
                had |= signatures_of_released(repo.calls_of_turn(repo.turn(place.run, place.turn)))
        return had
