"""Digests of outside text, and making it safe to show."""

import hashlib


def digest(*parts: str) -> str:
    joined = "\x1f".join(parts).encode(errors="surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:32]


def printable(text: str, limit: int = 200) -> str:
    """One line in which control, direction and surrogate characters are spelled out."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
