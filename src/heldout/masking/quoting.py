"""Users' text as it may be quoted outside the process."""

import functools
import hashlib
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from heldout.masking.json_values import masked_json
from heldout.masking.personal import card_numbers, email_addresses
from heldout.masking.secret_rules import SECRETS

EXCERPT_LENGTH = 200
_HASHED = re.compile(r" #[0-9a-f]{16}$")
_TEXTS_PER_SEARCH = 1000
_LOOK_AHEAD = 2000  # enough to see the end of a secret that starts inside an excerpt


def mask_text(text: str) -> str:
    """`text` with ``[secret]``, ``[email]`` and ``[card]`` in place of what they stand for.

    Examples:
        >>> mask_text("I am ana@example.org, card 4111 1111 1111 1111, password: hunter22")
        'I am [email], card [card], password: [secret]'
    """
    text = SECRETS.masked(text, [])
    for placeholder, find in (("[email]", email_addresses), ("[card]", card_numbers)):
        pieces, done = [], 0
        for start, end in find(text):
            pieces += [text[done:start], placeholder]
            done = end
        text = "".join([*pieces, text[done:]])
    return text


def mask_json(value: Any) -> Any:
    """A copy of a JSON value with every text masked, and every value whose key says that it is a secret."""
    return masked_json(value, mask_text, [])


def excerpt(text: str, length: int = EXCERPT_LENGTH) -> str:
    """The start of `text`. It is masked before it is cut, since half an address is no longer recognised."""
    masked = mask_text(text[: length + _LOOK_AHEAD])
    return masked if len(masked) <= length and len(text) <= length + _LOOK_AHEAD else f"{masked[:length]}…"


def masked_ids(ids: Iterable[Hashable]) -> dict[Hashable, str]:
    """A stand-in for each id that needs masking or is a long text. Different ids stay different.

    Stand-ins are numbered, not hashed: the hash of an address or a card number can be guessed.

    Examples:
        >>> masked_ids(["t1", "ana@example.org", "bo@example.org"])
        {'ana@example.org': '[email] #1', 'bo@example.org': '[email] #2'}
    """
    distinct = dict.fromkeys(ids)
    quotable = [each for each in distinct if isinstance(each, str | int)]
    texts = list(map(str, quotable))
    masked = masked_texts([text for text in texts if len(text) <= EXCERPT_LENGTH])
    stand_ins: dict[Hashable, str] = {}
    number = 0
    for each, text in zip(quotable, texts, strict=True):
        if text in masked or len(text) > EXCERPT_LENGTH:
            shown = excerpt(text)
            while f"{shown} #{(number := number + 1)}" in distinct:
                pass
            stand_ins[each] = f"{shown} #{number}"
    return stand_ins


@functools.lru_cache(2**15)
def stored_name(name: str) -> str:
    """The form in which to keep a name that has only to be recognised again: masked, with a hash, if it needs masking.

    Examples:
        >>> stored_name("web-1"), stored_name("ana@example.org")
        ('web-1', '[email] #...')
    """
    if _HASHED.search(name) or (masked := mask_text(name)) == name:
        return name
    return f"{masked} #{hashlib.blake2b(name.encode(errors='surrogatepass'), digest_size=8).hexdigest()}"


def masked_texts(texts: Sequence[str]) -> dict[str, str]:
    """The masked form of each text that holds something to mask. Most do not, which one search of many shows."""
    found: dict[str, str] = {}
    for start in range(0, len(texts), _TEXTS_PER_SEARCH):
        batch = texts[start : start + _TEXTS_PER_SEARCH]
        if mask_text(joined := "\n".join(batch)) != joined:
            found |= {text: masked for text in batch if (masked := mask_text(text)) != text}
    return found
