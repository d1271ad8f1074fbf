"""Reads amounts however they are written: "$1.2bn", "1,2 Milliarden Dollar", "twelve", "12億", "7.30pm"."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise


def _table(text: str) -> dict[str, float]:
    entries = (entry.split("=") for entry in text.split())
    return {word: float(value) for words, value in entries for word in words.split(",")}


_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_CARDINALS = {word: float(value) for value, word in enumerate(_SMALL.split())} | _table(
    "seventeen=17 eighteen=18 nineteen=19 twenty=20 thirty=30 forty=40 fifty=50 sixty=60 seventy=70 eighty=80 ninety=90"
)
_SCALES = _table("""
    dozen=12 hundred=100 k,thousand,tausend,mil,mille,mila,千,тыс=1e3 万,萬,만=1e4 lakh=1e5 crore,千万=1e7 億,亿,억=1e8
    m,mn,mln,mio,million,millions,millionen,millones,millón,milioni,milione,milhões,miljoen,млн,百万=1e6
    b,bn,bln,mrd,billion,milliard,milliards,milliarde,milliarden,miliardi,miliardo,bilhões,miljard,млрд=1e9
    tn,trn,trillion,billionen,billones,兆,조,万亿=1e12
""") | {"mil millones": 1e9}
# Words that support a number in a draft, and are never checked themselves.
_IMPLIED = _table("""
    a,an,first,single,once=1 second,both,pair,couple,twice,double,doubled,doubles,twins,fortnight=2 fortnight=14
    third,trio,triple,tripled=3 fourth=4 fifth=5 sixth=6 seventh,week=7 eighth=8 ninth=9 tenth,decade=10 eleventh=11
    twelfth,dozen,noon,midday,midnight,year=12 day=24 twentieth=20 hour=60 century,centenary,hundred=100 nil,no=0
    zwei,deux,dos,due,dois,duas,twee=2 drei,trois,tres,tre,três,drie=3 vier,quatre,cuatro,quattro,quatro=4
    fünf,cinq,cinco,cinque,vijf=5 sechs,seis,sei,zes=6 sieben,sept,siete,sette,sete,zeven=7 acht,huit,ocho,otto,oito=8
    neun,neuf,nueve,nove,negen=9 zehn,dix,diez,dieci,dez,tien=10 elf,onze,undici=11
    zwölf,douze,doce,dodici,doze,twaalf=12 zwanzig,vingt,veinte,venti,vinte,twintig=20
""")
_SHARES = _table("half,halved,halve=50 third=33 quarter=25 fifth=20 tenth=10 thirds=67 quarters=75 doubled=100")
_UNITS = {
    "%": "%|％|percent|per cent|pct|pc|percentage|prozent|pour cent|por ciento|per cento|por cento|procent",
    "$": r"\$|usd|dollars?|dólar(?:es)?|ドル|美元",
    "€": "€|eur|euros?|ユーロ|欧元",
    "£": "£|gbp|pounds?|pfund",
    "¥": "¥|jpy|yen|yuan|円|元",
    "₹": "₹|inr|rupees?",
}
_HEDGES = {
    "over": r"over|more than|at least|above|upwards of|exceed\w*|top(?:s|ped|ping)?|surpass\w*|past|mehr als|über"
    "|plus de|más de|>",
    "under": "under|less than|fewer than|at most|up to|below|<",
    "nearly": "nearly|almost|close to|approaching|just under|fast|knapp|près de|casi",
    "about": "about|around|roughly|some|approximately|approx\\.|estimated|circa|rund|etwa|environ|unos|~|≈|約|约",
}
_HEDGE = "(?<![a-z])(?:" + "|".join(f"(?P<{name}>{forms})" for name, forms in _HEDGES.items()) + ") ?$"
_END = r"(?![^\W\d_\u2e80-\ud7af])"  # of a word


def _any(words: dict[str, float]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


_DIGITS = r"\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*"
_SPELLED = rf"(?:{_any(_CARDINALS)})"
_LARGE = "(?:dozen|hundred|thousand|million|billion|trillion)"
_AMOUNT = (
    r"(?=[\d$€£¥₹]|\b[a-z])(?:"  # spares trying every form inside a word
    r"(?P<hour>[012]?\d)(?:(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])\.?m\b|[:h](?P<minute24>[0-5]\d)(?!\d))"
    rf"|(?P<sign>[$€£¥₹] ?|\b(?:usd|eur|gbp) ?)?(?:(?P<digits>{_DIGITS})"
    rf"(?:[ \u00a0-]?(?P<scale>{_any(_SCALES)})(?:{_END}|(?<=[\u2e80-\ud7af])))?"
    rf"|\b(?P<spelled>(?:{_SPELLED}(?:[ -]and[ -]a[ -]half)?|(?:half )?a {_LARGE})\b"
    rf"(?:(?:[ -]{_LARGE}\b(?: and(?= {_SPELLED}\b))?)|(?:(?<=ty)|(?<=[dn]))[ -]{_SPELLED}\b){{0,8}}))"
    rf"(?:[ \u00a0-]?(?P<unit>{'|'.join(_UNITS.values())})(?:{_END}|(?<=\W)))?)"
)
_FIRST_YEAR = re.compile(r"\b([12]\d{3}) ?[-–/] ?$")  # of "2024/25"
_RANGE = re.compile(r" ?(?:-|–|to|and|or) ?")
# "56, 000", as text taken from a PDF or a transcript can have it.
_BROKEN = re.compile(r"(?<![\d.,])(\d{1,3}(?:(?:, \d{3})+|\. \d{1,2}))(?!\d)[ a-z%]{0,10}")
_HAN_NUMBER = re.compile("[一二两三四五六七八九十][一二两三四五六七八九十百千万億亿]*")


@dataclass(frozen=True)
class Quantity:
    values: tuple[float, ...]  # each reading: "5m" is five million or five metres
    start: int
    end: int
    unit: str | None = None  # "%", a currency's sign, or "time"
    hedge: str | None = None
    spelled: bool = False
    scale: float = 1


def _readings(digits: str, english: bool) -> list[float]:
    if len(digits) > 30:
        return [float(digits[:15].translate(str.maketrans("", "", ".,'’ \u00a0\u202f")))]
    digits = re.sub(r"[^\d.,]", "", digits)
    found = [
        float(digits.replace(group, "").replace(point, "."))
        for group, point in (",.", ".,")
        if re.fullmatch(rf"\d+(?:[{group}]\d{{2,3}})*(?<![{group}]\d\d)(?:[{point}]\d+)?", digits)
    ]
    # What is neither, such as the version 4.1.2, equals only itself.
    return (found[:1] if english else found) or [-float(re.sub(r"\D", "0", digits))]


def _spelled_value(words: list[str]) -> float:
    total = part = 0.0
    for word in words:
        if word in _CARDINALS:
            part += _CARDINALS[word]
        elif word == "half" and part:
            part += 0.5
        elif (scale := _SCALES.get(word)) and scale < 1000:
            part = (part or 1) * scale
        elif scale:
            total, part = total + (part or 1) * scale, 0
    return (total + part) / (2 if words[0] == "half" else 1)


def _quantity(match: re.Match[str], english: bool) -> Quantity:
    if match["hour"]:
        hour, minutes = int(match["hour"]), int(match["minute"] or match["minute24"] or 0) / 60
        hours = [hour % 12 + 12 * (match["half"].lower() == "p")] if match["half"] else [hour, hour + 12 * (hour < 12)]
        return Quantity(tuple(x + minutes for x in hours), *match.span(), unit="time")
    written = (match["sign"] or match["unit"] or "").strip()
    unit = (
        next((x for x, forms in _UNITS.items() if re.fullmatch(forms, written, re.IGNORECASE)), None)
        if written
        else None
    )
    scale = _SCALES.get((match["scale"] or "").lower(), 1)
    if match["spelled"]:
        values = [_spelled_value(re.split("[ -]", match["spelled"].lower()))]
    else:
        readings = _readings(match["digits"], english)
        values = [value * scale for value in readings] + (readings if match["scale"] in ("m", "k") and not unit else [])
    before = match.string[max(0, match.start() - 20) : match.start()]
    if (year := _FIRST_YEAR.search(before)) and re.fullmatch(r"\d\d", match[0]):
        values.append(int(year[1]) + (values[0] - int(year[1])) % 100)
    hedged = re.search(_HEDGE, before, re.IGNORECASE)
    hedge = "over" if match.string.startswith("+", match.end()) else hedged.lastgroup if hedged else None
    return Quantity(tuple(values), *match.span(), unit, hedge, bool(match["spelled"]), scale)


@lru_cache(maxsize=16)
def quantities(text: str, english: bool) -> tuple[Quantity, ...]:
    """Outside English, "1.200" has two readings."""
    return tuple(_quantity(match, english) for match in re.finditer(_AMOUNT, text, re.IGNORECASE))


def _han_value(numeral: str) -> float:
    total = part = digit = 0.0
    for value in (unicodedata.numeric(character, 2) for character in numeral):
        if value < 10:
            digit = value
        elif value < 10_000:
            part, digit = part + (digit or 1) * value, 0
        else:
            total, part, digit = total + (part + digit) * value, 0, 0
    return total + part + digit


def implied_quantities(text: str, stated: tuple[Quantity, ...]) -> Iterator[Quantity]:
    """Amounts that a text gives in other ways: "half", "a decade", "zwölf", or the 5 of "5 to 10 million"."""
    for match in re.finditer(r"[^\W\d]+", text):
        if (word := match[0].lower()) in _IMPLIED:
            yield Quantity((_IMPLIED[word],), *match.span())
        if word in _SHARES:
            yield Quantity((_SHARES[word],), *match.span(), unit="%")
    for match in _HAN_NUMBER.finditer(text):
        yield Quantity((_han_value(match[0]),), *match.span())
    for match in _BROKEN.finditer(text):
        for whole in quantities(match[0].replace(", ", ",").replace(". ", "."), english=True)[:1]:
            yield replace(whole, start=match.start(), end=match.end(1))
    for match in re.finditer(r"(?i)\b(\w+) decades\b", text):
        yield Quantity((10 * _CARDINALS.get(match[1].lower(), 0),), *match.span())
    for first, second in pairwise(stated):
        span, between = (first.start, second.end), text[first.end : second.start]
        if not between and first.scale > second.scale:  # 1億2000万
            yield Quantity((first.values[0] + second.values[0],), *span, second.unit)
        elif _RANGE.fullmatch(between):
            yield Quantity((first.values[0] * second.scale, first.values[0]), *span, first.unit or second.unit)
            if between == " to " and second.unit and first.unit in (None, second.unit):  # the size of a change
                yield Quantity((round(abs(second.values[0] - first.values[0]), 6),), *span, second.unit)
        elif re.fullmatch(r" hours?,? (?:and )?", between):  # a race's 2:19
            yield Quantity((first.values[0] + second.values[0] / 60,), *span, unit="time")
        elif between == " in " and second.values[0]:
            yield Quantity((100 * first.values[0] / second.values[0],), *span, unit="%")
