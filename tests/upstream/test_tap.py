"""A tapped reply has the bytes that were sent, wherever its chunks and the socket's reads begin and end."""

import asyncio
import zlib
from itertools import accumulate, pairwise
from random import Random

import aiohttp
import pytest
import uvloop
from aiohttp.client_proto import ResponseHandler

from checkrein.upstream.tap import MAX_PIECE_BYTES, allow_taps, tap

# Some look like HTTP chunks themselves.
CONTENTS = [b"data: {}\n\n", b"data: {}\r\n\r\n", b"\n", b"\r\n", b"3\r\nab\n\r\n", b"0\r\n\r\n", b"x" * 25 + b"\n"]


def with_reply(test, rounds=1, headers=b""):
    """`test` gets a reply whose head has come, and a function that plays the socket."""

    async def send_head(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n%s\r\n" % headers)
        await reader.read()
        writer.close()

    async def run():
        allow_taps(connector := aiohttp.TCPConnector())
        server = await asyncio.start_server(send_head, "127.0.0.1")
        async with server, aiohttp.ClientSession(connector=connector) as session:
            for _ in range(rounds):
                async with session.get(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as response:
                    await test(response, response.connection.protocol.data_received)

    uvloop.run(asyncio.wait_for(run(), 60))


def chunk_of(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


async def collect(response, wants_more):
    pieces = []
    while True:
        if not await tap(response, lambda piece: pieces.append(piece) or wants_more()):
            if not (piece := await response.content.readany()):
                return pieces
            pieces.append(piece)


def test_no_byte_is_lost_added_or_moved():
    random = Random(1)

    async def test(response, receive):
        contents = random.choices(CONTENTS, k=12)
        wire = b"".join(map(chunk_of, [*contents, b""]))
        line_ends = [at + 1 for at, byte in enumerate(wire) if byte == ord("\n")]
        chunk_ends = accumulate(map(len, map(chunk_of, contents)))
        likely = [at for at in chunk_ends if random.random() < 0.9] + random.sample(line_ends, 4)
        cuts = sorted({0, len(wire), *likely, *random.sample(range(len(wire)), 3)})
        collecting = asyncio.create_task(collect(response, lambda: random.random() < 0.9))
        for start, end in pairwise(cuts):
            if random.random() < 0.9:
                await asyncio.sleep(0)
            receive(wire[start:end])

        assert b"".join(await collecting) == b"".join(contents)

    with_reply(test, rounds=400)


@pytest.mark.parametrize(
    ("reads", "content"),
    [
        ([b"2\r\na\n\r\n7\r\n", b"2\r\nb\n\r\n", b"\r\n"], b"a\n2\r\nb\n\r\n"),
        ([b"2\r\na\n\r\n1", b"2\r\nb\n\r\n", b"c" * 14 + b"\r\n"], b"a\nb\n\r\n" + b"c" * 14),
        ([b"2\r\na\n\r\na\r\n\n\r\n", b"2\r\nb\n\r\n", b"\r\n"], b"a\n\n\r\n2\r\nb\n\r\n"),
    ],
    ids=["after a size", "inside a size", "inside a chunk"],
)
def test_a_read_that_only_looks_like_a_whole_chunk_is_parsed(reads, content):
    async def test(response, receive):
        collecting = asyncio.create_task(collect(response, lambda: True))
        await asyncio.sleep(0)
        for data in [*reads, chunk_of(b"")]:
            receive(data)

        assert b"".join(await collecting) == content

    with_reply(test)


def test_whole_chunks_go_around_the_parser_and_survive_a_cancellation(monkeypatch):
    parsed, parse = [], ResponseHandler.data_received
    monkeypatch.setattr(ResponseHandler, "data_received", lambda self, data: parsed.append(data) or parse(self, data))

    async def test(response, receive):
        taken = []
        tapping = asyncio.create_task(tap(response, lambda piece: taken.append(piece) or True))
        await asyncio.sleep(0)
        for content in (b"a\n", b"b\n", b"c\n"):
            receive(chunk_of(content))
        tapping.cancel()
        receive(chunk_of(b"d\n"))

        assert (taken, parsed[1:]) == ([b"a\n", b"b\n", b"c\n"], [chunk_of(b"a\n")])
        assert await response.content.readany() == b"d\n"

    with_reply(test)


def test_a_malformed_chunk_ends_a_read_that_is_not_tapped():
    async def test(response, receive):
        reading = asyncio.create_task(response.content.readany())
        await asyncio.sleep(0)
        receive(b"no chunk\r\n")

        with pytest.raises(aiohttp.ClientPayloadError):
            await asyncio.wait_for(reading, 10)

    with_reply(test)


def test_bytes_after_a_whole_reply_do_not_spoil_it():
    async def test(response, receive):
        receive(chunk_of(b"a\n") + chunk_of(b"") + b"no reply\r\n")
        await asyncio.sleep(0)

        assert await response.read() == b"a\n"

    with_reply(test)


def test_a_few_compressed_bytes_come_out_in_pieces_of_a_bounded_size():
    async def test(response, receive):
        collecting = asyncio.create_task(collect(response, lambda: True))
        await asyncio.sleep(0)
        receive(chunk_of(zlib.compress(b"\n" * 20_000_000, wbits=31)) + chunk_of(b""))

        sizes = list(map(len, await collecting))
        assert sum(sizes) == 20_000_000
        assert max(sizes) <= 5 * MAX_PIECE_BYTES

    with_reply(test, headers=b"Content-Encoding: gzip\r\n")
