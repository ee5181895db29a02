"""Finding card numbers and other personal data by their shape.

Ids, hashes and timestamps are far more common than any of these, so a match must stand alone and, where the format
has a checksum or reserved values, pass them. No pattern has an unbounded repeat, so a search takes linear time.
"""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple


class DataKind(StrEnum):
    CARDS = "cards"
    IBANS = "ibans"
    SSNS = "ssns"
    EMAILS = "emails"
    PHONES = "phones"


# In JSON text a line break is written with a letter, which is no part of the word after it.
_AFTER_AN_ESCAPE = r"(?<=\\[nrt])"
# A hyphen or a point joins a number to a longer one, as in a UUID, a version or a fraction.
_START = rf"(?:{_AFTER_AN_ESCAPE}|(?<![0-9A-Za-z_])(?<![0-9A-Za-z]-)(?<![0-9]\.))"
_END = r"(?![0-9A-Za-z_]|-[0-9A-Za-z]|\.[0-9])"
_GAP = "[ \u00a0\u202f\u2010-\u2013-]"

_CARD = (
    rf"(?=[2-6][0-9]{{3}}){_START}(?:[0-9]{{14,19}}"
    rf"|[0-9]{{4}}{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}"
    rf"|[0-9]{{4}}(?:{_GAP}{{1,3}}[0-9]{{4}}){{2}}{_GAP}{{1,3}}[0-9]{{2,4}}(?:{_GAP}[0-9]{{3}})?){_END}"
)
# The first digits and the length of each network's numbers.
_ISSUED = (
    r"4(?:.{15}|.{18})"  # Visa
    r"|(?:5[1-5]|2[2-7]).{14}"  # Mastercard, Mir
    r"|3[47].{13}"  # American Express
    r"|3[0689](?:.{12}|.{14})"  # Diners Club
    r"|35.{14,17}"  # JCB
    r"|(?:5[06-8]|6.).{14,17}"  # Maestro, Discover, UnionPay, RuPay
)
_IBAN = (
    rf"(?=[A-Za-z]{{2}}[0-9]{{2}}){_START}[A-Za-z]{{2}}[0-9]{{2}}"
    rf"(?:[0-9A-Za-z]{{11,30}}|(?:{_GAP}[0-9A-Za-z]{{4}}){{2,7}}(?:{_GAP}[0-9A-Za-z]{{1,3}})?)(?![0-9A-Za-z_])"
)
_COUNTRIES_BY_IBAN_LENGTH = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_SSN = rf"(?=[0-8]){_START}(?!000|666)[0-9]{{3}}([ -]?)(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{_END}"
_SSN_LABEL = r"(?i)(?:(?<![a-z])ssn|social[ _-]security)[^0-9]{0,24}\Z"
_LATIN = "0-9A-Za-z_\u00c0-\u024f"  # Some scripts have no space before an address.
_EMAIL = (
    rf"(?:{_AFTER_AN_ESCAPE}|(?<![{_LATIN}%+])(?!(?<=\\)[nrt]))"
    rf"[{_LATIN}](?:[{_LATIN}.%+-]|'(?=\w)){{0,63}}+"
    r"@(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,24}(?![0-9A-Za-z_])"
)
_NO_MAILBOX = r"git@.*|.*@[0-9.]+x\.\w+|.*\.(?:png|jpe?g|gif|svg|webp|js|ts|css|json|patch|service)"
_PHONE = (
    rf"(?=[0-9(+]){_START}(?:"
    r"(?P<international>\+[1-9](?:[ .-]?(?:\([0-9]{1,4}\)|[0-9])){7,14})"
    r"|(?P<american>(?:1[ .-])?(?:\([2-9][0-9]{2}\) ?|[2-9][0-9]{2}[.-])[0-9]{3}[ .-][0-9]{4})"
    rf"|\(?[0-9](?:\)?[ -]?[0-9]){{6,13}}){_END}"
)
_PHONE_LABEL = (
    r"(?i)(?:phone|(?<![a-z])(?:mobile|cell|tel|fax|whatsapp|(?:call|text|reach) me)(?![a-z]))[^0-9,\n]{0,20}\Z"
)
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])"
_LABEL_CHARS = 48

_compiled = cache(re.compile)  # Most policies ask for none of these, and start without compiling them.


def find_personal_data(text: str, kind: DataKind) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each value."""
    expression, length_of_value = _SHAPES[kind]
    if kind is DataKind.EMAILS and "@" not in text:
        return
    pattern, at = _compiled(expression), 0
    while match := pattern.search(text, at):
        if length := length_of_value(match):
            yield match.start(), match.start() + length
        # A number may begin inside a match that failed its checksum. Part of an address is no other address.
        at = match.end() if kind is DataKind.EMAILS else match.start() + max(length, 1)


def _card_length(match: re.Match[str]) -> int:
    """The last group may be a security code that follows the number."""
    for written in (match[0], re.sub(rf"{_GAP}[0-9]{{3}}\Z", "", match[0])):
        digits = re.sub("[^0-9]", "", written)
        if _compiled(_ISSUED).fullmatch(digits) and _passes_luhn(digits):
            return len(written)
    return 0


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _iban_length(match: re.Match[str]) -> int:
    """A short word after the number looks like one more group, so the country says where it ends."""
    written = match[0].upper()
    length = next((each for each, countries in _COUNTRIES_BY_IBAN_LENGTH.items() if written[:2] in countries), 0)
    places = [at for at, character in enumerate(written) if character.isalnum()]
    if not 0 < length <= len(places):
        return 0
    end = places[length - 1] + 1
    rearranged = (written[at] for at in (*places[4:length], *places[:4]))
    is_valid = int("".join(str(int(character, 36)) for character in rearranged)) % 97 == 1
    return end if is_valid and not written[end : end + 1].isalnum() else 0


def _ssn_length(match: re.Match[str]) -> int:
    return len(match[0]) if match[1] == "-" or _follows(_SSN_LABEL, match) else 0


def _email_length(match: re.Match[str]) -> int:
    is_a_login = match.string.endswith("://", 0, match.start())
    return 0 if is_a_login or _compiled(_NO_MAILBOX).fullmatch(match[0]) else len(match[0])


def _phone_length(match: re.Match[str]) -> int:
    written = match[0]
    if match["international"]:
        # A signed number, or a line that a diff adds, has a plus too.
        is_a_number = _compiled(rf"\+(?:[0-9]{{1,9}}|[0-9]+\.[0-9]+|{_DATE}.*)").fullmatch(written)
        return 0 if is_a_number and not _follows(_PHONE_LABEL, match) else len(written)
    if match["american"] or (_follows(_PHONE_LABEL, match) and not _compiled(_DATE).match(written)):
        return len(written)
    return 0


def _follows(label: str, match: re.Match[str]) -> bool:
    """Bare digits could be anything, so they count only after words that say what they are."""
    return bool(_compiled(label).search(match.string, max(0, match.start() - _LABEL_CHARS), match.start()))


class _Shape(NamedTuple):
    expression: str
    length_of_value: Callable[[re.Match[str]], int]  # 0 if the match is something else.


_SHAPES = {
    DataKind.CARDS: _Shape(_CARD, _card_length),
    DataKind.IBANS: _Shape(_IBAN, _iban_length),
    DataKind.SSNS: _Shape(_SSN, _ssn_length),
    DataKind.EMAILS: _Shape(_EMAIL, _email_length),
    DataKind.PHONES: _Shape(_PHONE, _phone_length),
}
