"""The provider keys that the proxy holds, for maskers to follow as they change."""

from collections.abc import Iterator, Mapping

_KEYS_REMEMBERED = 4


class HeldKeys:
    """A key that has been replaced may still work, so the last few of each upstream stay."""

    def __init__(self, keys: Mapping[str, str]) -> None:
        self._by_upstream = {name: [key] for name, key in keys.items() if key}
        self.current = tuple(filter(None, keys.values()))

    def __iter__(self) -> Iterator[str]:
        return iter(self.current)

    def add(self, upstream: str, key: str) -> None:
        self._by_upstream[upstream] = [*self._by_upstream.get(upstream, []), key][-_KEYS_REMEMBERED:]
        self.current = tuple(each for keys in self._by_upstream.values() for each in keys)
