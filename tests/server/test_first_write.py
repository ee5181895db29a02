import asyncio
from types import SimpleNamespace
from unittest.mock import Mock, call

from checkrein.server.first_write import FirstWrite


def writes_of(respond, is_closing=False):
    transport = Mock(spec=["write", "close"])
    transport.is_closing = lambda: is_closing
    cycle = SimpleNamespace(transport=transport)
    cycle.transport = FirstWrite(cycle)

    async def run():
        await respond(cycle)
        await asyncio.sleep(0)

    asyncio.run(run())
    return transport.mock_calls


async def at_once(cycle):
    for data in (b"head ", b"one", b"two"):
        cycle.transport.write(data)


def test_the_head_goes_with_the_first_piece_and_later_pieces_go_alone():
    assert writes_of(at_once) == [call.write(b"head one"), call.write(b"two")]


def test_the_head_does_not_wait_for_a_body_that_comes_later():
    async def slowly(cycle):
        cycle.transport.write(b"head")
        await asyncio.sleep(0)
        cycle.transport.write(b"body")

    assert writes_of(slowly) == [call.write(b"head"), call.write(b"body")]


def test_the_head_is_sent_before_the_connection_is_closed():
    async def abruptly(cycle):
        cycle.transport.write(b"head")
        cycle.transport.close()

    assert writes_of(abruptly) == [call.write(b"head"), call.close()]


def test_nothing_is_written_to_a_connection_that_has_closed_meanwhile():
    async def head_only(cycle):
        cycle.transport.write(b"head")

    assert writes_of(head_only, is_closing=True) == []
