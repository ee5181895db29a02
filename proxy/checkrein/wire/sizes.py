"""How much memory a JSON body will take, found without parsing it or holding all of it."""

BYTES_PER_VALUE = 120
_MOST_MEMORY_PER_BYTE = 10  # For one string with an emoji.

_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'",[{'))
_NOT_BEFORE_A_VALUE = _NOT_PUNCTUATION + b'"'
_BEGINS_AN_EMOJI = (b"\xf0", b"\xf1", b"\xf2", b"\xf3", b"\xf4")


class BodySize:
    """Measures a body that is given to `add` one piece at a time."""

    def __init__(self) -> None:
        self.length = 0
        self.values = 0  # Commas and opening brackets, outside strings.
        self._in_string, self._is_utf8, self._open_escape = False, True, b""
        self._open_length, self._open_width = 0, 1  # These describe the text since the last quote.
        self._closed_text = self._largest_text = 0

    @property
    def text_memory(self) -> int:
        """The memory for the bytes, an edited copy of them, the strings, and a working copy of the largest string."""
        open_text = self._open_length * self._open_width
        return 2 * self.length + self._closed_text + open_text + max(self._largest_text, open_text)

    @property
    def memory(self) -> int:
        return self.text_memory + self.values * BYTES_PER_VALUE

    def add(self, piece: bytes) -> None:
        self.length += len(piece)
        self._is_utf8 = self._is_utf8 and b"\0" not in piece
        piece = self._without_escaped_quotes(piece)
        self._count_values(piece)
        self._weigh_text(piece)

    def _without_escaped_quotes(self, piece: bytes) -> bytes:
        piece = self._open_escape + piece
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._open_escape = next((end for end in (b"\\", b"\\u") if piece.endswith(end)), b"")
        return piece

    def _count_values(self, piece: bytes) -> None:
        punctuation = piece.translate(None, _NOT_PUNCTUATION)
        if not self._is_utf8:  # Where its strings end is not known.
            self.values += len(punctuation) - punctuation.count(b'"')
            return
        stretches = punctuation.replace(b'""', b"").split(b'"')
        self.values += sum(map(len, stretches[1::2] if self._in_string else stretches[::2]))
        if len(stretches) % 2 == 0:
            self._in_string = not self._in_string

    def _weigh_text(self, piece: bytes) -> None:
        """A string that spans pieces is weighed alone, and those within a piece as if they were one."""
        first, quote, rest = piece.partition(b'"')
        self._open_length += len(first)
        self._open_width = max(self._open_width, _widest_character(first))
        if quote:
            between, _, last = rest.rpartition(b'"')
            ended = self._open_length * self._open_width
            self._largest_text = max(self._largest_text, ended)
            self._closed_text += ended + len(between) * _widest_character(between)
            self._open_length, self._open_width = len(last), _widest_character(last)


def most_memory(body: bytes) -> tuple[int, int]:
    """Upper bounds on the `values` and the `memory` of a body, which are many times quicker to find."""
    values = len(body.translate(None, _NOT_BEFORE_A_VALUE))
    return values, len(body) * _MOST_MEMORY_PER_BYTE + values * BYTES_PER_VALUE


def _widest_character(piece: bytes) -> int:
    """Python stores a whole string at the width of its widest character."""
    has_escapes = b"\\" in piece and b"\\u" in piece
    if not has_escapes and piece.isascii():
        return 1
    has_surrogates = has_escapes and (b"\\ud" in piece or b"\\uD" in piece)
    return 4 if has_surrogates or any(byte in piece for byte in _BEGINS_AN_EMOJI) else 2
