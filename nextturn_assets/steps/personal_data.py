"""What personal data looks like in text, and what only resembles it.

Every pattern starts at a word's edge or a fixed prefix, and its repeats are bounded or cannot overlap, so a search
takes time in step with the text. Markdown writes `_` as `\\_`, so that is accepted wherever `_` is.
"""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass

Match = re.Match[str]


@dataclass(frozen=True)
class Rule:
    kind: str
    clue: str
    """An RE2 pattern that every match holds. Arrow runs it, so that few texts reach Python."""
    pattern: str
    """Its group `value` is what gets replaced."""
    accepts: Callable[[Match], bool] = bool


def _follows(words: re.Pattern[str], match: Match) -> bool:
    """Whether the text just before the match ends in this pattern."""
    start = match.start("value")
    return bool(words.search(match.string, max(0, start - 48), start))


def _label(words: str) -> re.Pattern[str]:
    """One of these words, then a few characters. The brackets of a marker such as `[phone]` make it no label."""
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z\]])[^\d\]]{{0,24}}\Z", re.IGNORECASE)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


_KEY = r"(?:[\w-]|\\_)"
_KEY_SHAPES = "|".join(
    [
        r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
        rf"(?:AIza|ya29\.|GOCSPX-){_KEY}{{20,}}",  # Google
        rf"(?:sk|xox[abeprs]|xapp|glpat|pypi)-{_KEY}{{20,}}",  # OpenAI, Anthropic, Slack, GitLab, PyPI
        # Stripe, GitHub, Hugging Face, npm, Shopify, Groq
        rf"(?:[sr]k\\?_(?:live|test)|whsec|gh[pousr]|github\\?_pat|hf|npm|shp(?:at|ca|pa|ss)|gsk)\\?_{_KEY}{{16,}}",
        rf"SG\.{_KEY}{{16,}}\.{_KEY}{{16,}}",  # SendGrid
        rf"eyJ{_KEY}{{10,}}\.eyJ{_KEY}{{10,}}\.{_KEY}{{10,}}",  # JSON web tokens
        rf"\d{{8,10}}:AA{_KEY}{{33,}}",  # Telegram
        r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    ]
)
_KEY_CLUE = (
    r"A[KS]IA\w{16}|AIza|ya29\.|GOCSPX-|(?:sk|xox.|xapp|glpat|pypi)-\S{20}|SG\.\S{16}|eyJ|\d:AA|hooks\.slack"
    r"|(?:_live|_test|whsec|gh[pousr]|_pat|hf|npm|shp..|gsk)\\?_[\w\\-]{16}"
)
# Text that was once JSON holds line breaks as a backslash and a letter.
_AFTER_ESCAPE = r"(?<=\\[nrt])"
_KEY_NAMES = (
    r"(?i:(?:api|access|secret|private|auth|app)(?:\\?_|[ -])?key|secret|(?<!publickey)token|password|passwd|bearer)"
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_STAND_IN = re.compile(
    r"[<{$].*|%s|%\(.*|%\w+%|\*+|.*[>}]|\.+|…|x+|(?:my|your|db)?[\\_-]*(?:pass(?:word|wd)?|pwd?)", re.IGNORECASE
)


def _is_random(match: Match) -> bool:
    """Keys change often between digits, capitals and small letters. Names and `sk-xxxx` do not."""
    value = match["value"]
    if value.startswith(("AKIA", "ASIA")):
        return len(set(value)) > 6
    return any(
        len(part) >= 12 and (not part.isalpha() or len(re.findall("[A-Z]+", part)) * 4 > len(part))
        for part in re.findall("[A-Za-z0-9]+", value)
    )


def _is_named_key(match: Match) -> bool:
    """Stricter, since a variable's name can stand in the same place."""
    value = match["value"]
    return len(re.findall("[0-9]+", value)) >= 3 and not value.startswith(("0x", "/")) and not value.isdigit()


def _is_password(match: Match) -> bool:
    return not _STAND_IN.fullmatch(match["value"])


_FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "html", "json", "service", "local"}
_LOGIN = re.compile(r"(?:://(?:[^\s/@]*:[^\s/@]*)?|\b(?:ssh|scp|sftp|rsync) (?:-\w+ (?:[^\s-]\S* )?)*)\Z")


def _is_email(match: Match) -> bool:
    """Not `icon@2x.png`, `a@b.dot(c)`, `git@host:path`, nor the user of a URL or of ssh."""
    name, _, host = match["value"].rpartition("@")
    if name == "git" or host.rpartition(".")[2].lower() in _FILE_ENDINGS or _follows(_LOGIN, match):
        return False
    return not re.match(r":[~/]|\([\w.]{0,9}\)", match.string[match.end() : match.end() + 12])


_ADDRESS_LABEL = _label(r"ips?|ipv4|dns|ping|host|server|nameserver|address|addr|gateway|resolver|https?")
_VERSION_LABEL = re.compile(
    r"(?:\b(?:version|ver|v|release|build|section|clause|chapter|oid)\b[^\w\n]{0,5}|[=~^<>]=|\w[^\W\d]/)\Z",
    re.IGNORECASE,
)


def _is_public(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast and not address.is_reserved


def _is_ipv4(match: Match) -> bool:
    parts = [int(part) for part in match["value"].split(".")]
    if not _is_public(match["value"]) or parts[3] == 0 or _follows(_VERSION_LABEL, match):
        return False
    # Small numbers are more often a version or a numbered heading.
    return max(parts[0], parts[1]) > 31 or min(parts) > 9 or _follows(_ADDRESS_LABEL, match)


def _is_card(match: Match) -> bool:
    digits = _digits(match["value"])
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    issued = re.fullmatch(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}", digits)
    if not issued or sum(number // 10 + number % 10 for number in doubled) % 10:
        return False
    # One long number in ten passes the check digit by chance.
    return digits != match["value"] or _follows(_CARD_LABEL, match) or not _follows(_OTHER_NUMBER, match)


_CARD_LABEL = _label(r"(?:credit|debit)?card(?:number)?|visa|mastercard|amex|cc|pan")
_PHONE_WORDS = r"(?:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp|(?:call|text|reach) (?:me|us))"
# Nothing else may come between, or "mobile users: 1200000" would be a telephone number.
_FILLER = r"(?:[^a-z\d\]]|number|num|nr|no|is|at|on|value)"
_PHONE_LABEL = re.compile(rf"(?<![a-z]){_PHONE_WORDS}{_FILLER}{{0,12}}\Z", re.IGNORECASE)
_OTHER_NUMBER = re.compile(
    r"(?:(?:(?<![a-z])(?:id|isbn|order|invoice|ticket|serial|sku|part|tracking|ref|doi|seed)|(?-i:Id|ID))"
    r"(?: number| no)?(?: is)?\W{0,5}|\d,? |[$€£=#\[] ?)\Z",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(?:19|20)\d\d[ ./-]\d\d?[ ./-]\d\d?\b|\d\d?[./-]\d\d?[./-](?:19|20)\d\d\b|(?:19|20)\d\d ?- ?20\d\d"
)


def _is_international(match: Match) -> bool:
    """Not a signed number such as +2147483647 or +12.3456789, nor a sum."""
    value, count = match["value"], len(_digits(match["value"]))
    if not 9 <= count <= 15 or value.count("(") != value.count(")") or value.count(".") == 1:
        return False
    return count >= 11 or not value[1:].isdigit() or _follows(_PHONE_LABEL, match)


def _is_north_american(match: Match) -> bool:
    if _follows(_PHONE_LABEL, match) or "(" in match["value"]:
        return True
    # With spaces alone it may be a row of numbers.
    return " " not in match["value"][-9:] and not _follows(_OTHER_NUMBER, match)


def _is_labelled_phone(match: Match) -> bool:
    value = match["value"]
    if value.count("(") != value.count(")") or value.count(".") in (1, 3) or _DATE.match(value):
        return False
    count = len(_digits(value))
    # Many countries' numbers start with 0, which no amount does.
    if 10 <= count <= 11 and re.fullmatch(r"0[1-9]\d{0,3}(?:(?: \d{2,6}){1,4}|-\d{3,4}-\d{4})", value):
        return _follows(_PHONE_LABEL, match) or not _follows(_OTHER_NUMBER, match)
    return 7 <= count <= 13 and _follows(_PHONE_LABEL, match) and not _follows(_OTHER_NUMBER, match)


# A number inside a word, a path, a decimal or a longer id is none of ours. Letters of other scripts are no obstacle,
# since Chinese and Japanese put no spaces around a number.
_NUMBER_START = r"(?<![\w/+-])(?<!\d[.,])"
_NUMBER_END = r"(?![A-WYZa-wyz\d_%]|[.,/-]\d|-\w)"
_LETTER = r"[A-Za-z0-9À-ÖØ-öø-ɏ]"

RULES = (
    Rule(
        "secret",
        _PRIVATE_KEY,
        rf"(?P<value>{_PRIVATE_KEY}(?:\s{{1,9}}[\w-]{{1,20}}: [^\n]{{1,80}}){{0,3}}"
        r"(?:(?:\s|\\[rn]){0,40}+[A-Za-z0-9+/=]{16,}+)++"
        r"(?:(?:[\s\\.A-Za-z0-9+/=]){0,200}+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?)",
    ),
    Rule("secret", _KEY_CLUE, rf"(?:{_AFTER_ESCAPE}|(?<![\w-]))(?P<value>{_KEY_SHAPES})", _is_random),
    Rule(
        "secret",
        r"://[^\s/:@]*:[^\s@]+@",
        r"://[^\s/:@\"']{0,64}:(?!\d{1,5}[/?\"',])\[?"
        r"(?P<value>[^\s@\"'`\[\]]{1,128}(?:@[^\s@/\"'`,;\]]{1,64})?)@(?=[\w\[$])",
        _is_password,
    ),
    Rule(
        "secret",
        r"(?i:key|secret|token|passw(?:or)?d|bearer)(?: is)?[^A-Za-z0-9]+[\w\\/+.-]*\d[\w\\/+.-]*\d[\w\\/+.-]*\d",
        rf"{_KEY_NAMES}(?:\\?[\"']?[ \xa0]{{0,3}}(?:=>|[:=])[ \xa0]{{0,3}}\\?[\"'`]?|(?<=earer) | is:? )"
        r"(?P<value>[\w/+-](?:[\w/+-]|\\_|\.(?=\w)){15,4000}+={0,2})(?![(\[@])",
        _is_named_key,
    ),
    Rule(
        "email",
        r"[^\s@]@[^\s@.]+\.[A-Za-z0-9]",
        rf"(?:{_AFTER_ESCAPE}|(?<![\w.%+@\\-]))(?P<value>(?:{_LETTER}|_)(?:{_LETTER}|[_.%+-]|\\_|(?<=\b[Oo])'){{0,63}}+"
        rf"@(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}(?:[a-z]{{2,24}}+|[A-Z]{{2,24}}+|Com))(?![a-z\d_@])",
        _is_email,
    ),
    Rule(
        "ip",
        r"\d\.\d{1,3}\.\d{1,3}\.\d",
        r"(?<![\w.])(?<!\w-)(?P<value>\d{1,3}(?:\.\d{1,3}){3})(?!\w|\.\w|-[A-Za-z])",
        _is_ipv4,
    ),
    Rule(
        "ip",
        r"[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}:[0-9a-fA-F]*:",
        r"(?<![\w:])(?P<value>[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){1,5}:[0-9a-fA-F]{1,4})(?!:?\w)",
        lambda match: _is_public(match["value"]),
    ),
    Rule(
        "card",
        r"[2-6]\d{3}[ -]?\d{4}[ -]?\d\d[ -]?\d\d[ -]?\d\d",
        rf"{_NUMBER_START}(?P<value>\d{{4}}(?P<gap>[ -]?)"
        rf"(?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{4}}|\d{{6}}(?P=gap)\d{{4,5}}))"
        r"(?!\w|[.,-]\d| \d{4}\b)",
        _is_card,
    ),
    Rule(
        "phone",
        r"\+[1-9][\d ().-]{8}",
        rf"(?<![\w)+])(?P<value>\+[1-9]\d{{0,14}}+(?:(?:[ .-]|[ -]?\(|\)[ -]?)\d{{1,10}}+){{0,6}}){_NUMBER_END}",
        _is_international,
    ),
    Rule(
        "phone",
        r"\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4}",
        rf"{_NUMBER_START}(?P<value>(?:1[ .-])?(?:\(\d{{3}}\)[ ]?\d{{3}}[ .-]"
        rf"|\d{{3}}(?P<gap>[ .-])\d{{3}}(?P=gap))\d{{4}})"
        rf"{_NUMBER_END}",
        _is_north_american,
    ),
    Rule(
        "phone",
        rf"(?i:{_PHONE_WORDS}{_FILLER}*)\d(?:[ ().-]*\d){{6}}"
        r"|\b0[1-9]\d{0,3}(?: \d\d[\d ]{4}|-\d{3,4}-\d{4})",
        rf"(?=[\d(][\d ().-]{{6}}){_NUMBER_START}"
        rf"(?P<value>\(?\d{{1,13}}+(?:(?:[ .-]|\) ?)\d{{1,8}}+){{0,4}}){_NUMBER_END}",
        _is_labelled_phone,
    ),
)
"""In the order applied: a URL's password goes before it can pass for an e-mail address."""
