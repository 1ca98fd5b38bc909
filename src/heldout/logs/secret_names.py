"""Whether a value is a secret, judged by the name that it is given, in JSON or in running text."""

import functools
import re

MASK = "[secret]"

# Names are compared as their words in lower case, joined by "_".
_KEY_KINDS = (
    "api|secret|access|private|signing|encryption|auth|licen[sc]e|master|subscription|account|app|consumer|ssh|"
    "admin|service|client|shared|webhook|hmac|developer"
)
_TOKEN_KINDS = "api|auth|access|refresh|session|id|bot|bearer|csrf|security|private|personal|secret|admin"
_ACCOUNTS = "db|user|admin|root|smtp|mail|sql|redis|ftp|proxy|ssh|auth|login|wifi|store|key"
_CREDENTIAL = re.compile(
    rf"(?:pass_?(?:word|wd|phrase|code)|pwd|(?:^|{_ACCOUNTS})_?pass|secret|credential|(?:{_KEY_KINDS})_?key"
    rf"|(?:{_TOKEN_KINDS})_?token)s?(?:_?(?:confirm|confirmation|hash|base|value|new|old|\d+))?$"
)
_MAYBE_CREDENTIAL = re.compile(r"(?:(?:^|_)token|(?:^|_)sig|signature|(?:^|_)auth)$")
_POSITION = re.compile(r"page|next|continuation|sync|cursor|idempotency|request|change")
_VARIABLE = re.compile(r"(?<!PRIMARY|FOREIGN|PROJECT)(?<!CACHE|ISSUE)(?<!SORT)_(?:KEY|TOKEN|PASS|PW)$")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WORDLIKE = re.compile(r"[A-Z]?[a-z]*(?:[ _'/-][A-Za-z][a-z]*)*|[A-Z]+|[\d.]{1,3}|\d+(?:-[a-z]+|st|nd|rd|th)")
_NO_VALUE = re.compile(
    r"[^\w?]*\??|null|none|nil|true|false|yes|no|n/a|str|\W?string\W*|int|bool|text|required|optional|missing|empty|"
    r"(?:in)?valid|(?:in)?correct|wrong|expired|the|an?|your|my|new|this|is|not|password|secret",
    re.IGNORECASE,
)
_ADJECTIVE = re.compile(
    r"\w+(?:ed|ing|ly|ive|ant|ent|ble|al|ary|ful)|weak|strong|short|long|safe|secure|set|reset|ok|okay|fine|good|"
    r"bad|ready|old|same|hidden|blank|unknown|here|there|below|above|right|me|you|it|them|him|her|us|anyone|change",
    re.IGNORECASE,
)


def is_secret(name: str, value: str, said: bool = False) -> bool:
    """Whether `value` is a secret, given its name. `said` is for a sentence, in which a word is no value."""
    kind = _kind_of_name(name)
    if kind is None or value.endswith(MASK) or _NO_VALUE.fullmatch(value):
        return False
    if kind == "pin":
        return value.isdigit() and 4 <= len(value) <= 8
    if kind == "maybe":  # also a coin, a word of a text or a function's signature
        return len(value) >= 8 and not (_WORDLIKE.fullmatch(value) or re.search(r"^0x|^[\d.]+$|[ (]", value))
    if name.lower() in ("pwd", "oldpwd") and value.startswith("/"):  # the working directory
        return False
    return not (said and _WORDLIKE.fullmatch(value))


@functools.lru_cache(maxsize=4096)
def _kind_of_name(name: str) -> str | None:
    words = "_".join(_WORDS.findall(name)).lower()
    if _CREDENTIAL.search(words):
        return "credential"
    if _POSITION.search(words):
        return None
    if _VARIABLE.search(name):
        return "credential"
    return "maybe" if _MAYBE_CREDENTIAL.search(words) else "pin" if words.split("_")[-1] == "pin" else None


QUOTE = r"""\\*["'`]"""
_NAME_BEFORE = re.compile(r"(?:(?<=\\)[nrt])?((?:(?i:api|secret|access|private|licen[sc]e|auth) )?[\w-]*)\Z")
_ASIDE = re.compile(r"""https?://|\(|\[(?!\s?\\*["'])|--?[a-z]|\*\*""")  # a link, a remark or the next option
_GOES_ON = re.compile(r" [a-z]+\b(?![:=])")
_LINK = (
    rf"(?P<assigned>(?:{QUOTE}|\*\*)?\]?[ \t]{{0,20}}(?::=|=>|=(?!=)|:(?!:))(?:\*\*)?[ \t]{{0,20}}|>(?=[^<]{{1,200}}</)"
    rf"|(?:{QUOTE})?(?:[,\s]|\\+n){{1,40}}(?:{QUOTE})?value(?:{QUOTE})? ?[:=] ?)"
    r"|(?P<said>(?: (?:for|of|on|to)(?: [\w.@'-]{1,60}){1,3}?)?"
    r" (?:is|was|to|as|(?:should|will) be|(?:has been |was )?(?:re)?(?:set|changed|updated) to)(?: now)?:? )"
    r"| (?![a-z]{1,12} [a-z])"
)
_LIST = rf"(?=\[\s?{QUOTE})[^\]]{{1,1000}}\]"
# Without quotes a value ends at a space, or where the next parameter of a URL or connection string starts.
_BARE = r"""(?:(?![&;,] ?\w[\w ]{0,30}=|</)[^\s"'`\\]){1,1000}(?<![.,;:)}\]])"""
_VALUE = (
    rf"(?P<quote>{QUOTE})?(?P<secret>(?(quote)[^\n]{{0,1000}}?(?<!\\)(?=(?P=quote))|(?:{_LIST}|{_BARE})))"
)


SUFFIX = r"s?(?:[_-]?(?:confirm(?:ation)?|hash|base|value|new|old|\d{1,2}))?"
# How telling names end, and what follows: a value that is assigned, in a tag, after an option or in a sentence.
NAMES = "password,passwd,passphrase,passcode,pass,pwd,_pw,key,token,secret,credential,auth,pin,sig,signature"
AFTER_NAME = rf"{SUFFIX}(?P<end>)(?:{_LINK}){_VALUE}"


def is_named_secret(found: re.Match[bytes], text: bytes) -> bool:
    """Whether a match of `AFTER_NAME` holds a secret."""
    (start, end), quoted = found.span("secret"), bool(found["quote"])
    before = _NAME_BEFORE.search(text[max(0, found.start() - 40) : found.end("end")].decode())
    name = before[1] if before else ""
    if _kind_of_name(name) is None:
        return False
    lower, value, after = (
        name.lower(),
        text[start:end].decode("latin-1"),
        text[end : end + 30].decode("latin-1"),
    )
    if text.startswith(MASK.encode(), start) or (not quoted and b"=" not in found[0] and _ASIDE.match(value)):
        return False
    if found["assigned"]:
        # "First pass: review" and "The secret: be kind" are prose.
        prose = lower == "pass" or ("pass" not in lower and _GOES_ON.match(after))
        return is_secret(name, value, said=bool(prose) and not quoted and b":" in found[0])
    if name.startswith("--"):
        return is_secret(name, value)
    if not lower.endswith(("password", "passphrase", "passcode", "pin", "key", "token")):
        return lower != "pass" and bool(found["said"]) and is_secret(name, value, said=True)
    if not (quoted or found["said"]):
        return not value.isalpha() and is_secret(name, value, said=True)
    # "My password is swordfish." tells it; "my password is wrong" and "a password to remember it by" do not.
    last_word = not after[:2].lstrip(" ")[:1].isalpha()
    return is_secret(name, value, said=not (quoted or (last_word and not _ADJECTIVE.fullmatch(value))))
