"""What a stream has sent so far, which is needed again only if its reply is held for a person or steered."""

from checkrein.core.zstandard import zstd

BLOCK_BYTES = 4096
# Each block is a frame of its own, so all streams can share it. Making one takes longer than using it.
_COMPRESSOR = zstd.ZstdCompressor(level=1)


class SentBytes:
    """Events repeat nearly all of their bytes, so they are kept compressed, in about a tenth of their size."""

    __slots__ = ("_blocks", "_in_blocks", "_pieces", "size")

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._pieces: list[bytes] = []
        self.size = self._in_blocks = 0

    def __bytes__(self) -> bytes:
        return b"".join([*map(zstd.decompress, self._blocks), *self._pieces])

    def add(self, piece: bytes) -> int:
        """Returns the size so far."""
        self.size += len(piece)
        self._pieces.append(piece)
        if self.size - self._in_blocks >= BLOCK_BYTES:
            self._blocks.append(_COMPRESSOR.compress(b"".join(self._pieces), zstd.ZstdCompressor.FLUSH_FRAME))
            self._pieces, self._in_blocks = [], self.size
        return self.size
