"""What the spellings of one person's name share."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.strings import TEXT

# These letters have no decomposition into a plain letter and an accent.
_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "\u0131": "i"}
_LETTERS |= {"ς": "\u03c3", "\u3002": "."}
_APOSTROPHES = "[`\u00b4\u2018\u2019\u02bb\u02bc\u2032]"
_UNSEEN = "[\u0300-\u036f\u00ad\u200b\u2060\ufeff]"
_REWRITES = (
    ("['\"]", ""),
    (r"^([^,]+), ?((?:jn?r|sn?r|ii+)\.?|\d+)$", r"\1 \2"),
    (r"^([^,(\d]+),([^,\d]+?)((?:,? (?:jn?r|sn?r|ii+)\.?| \(.*\))?)$", r"\2 \1\3"),
    (r"([^\d ]) ?[-.,_]+|\.+$", r"\1 "),
    ("  +", " "),
)


def keys(names: Any) -> Any:
    """Return a key for each name, as text that is missing where the name is.

    Names have one key if they differ only in case, accents, apostrophes, hyphens, stops or the form `Surname, First`.
    """
    texts = pc.utf8_lower(pa.array(pd.array(names, dtype=TEXT), pa.large_string()))
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(pc.replace_substring_regex(texts, _APOSTROPHES, ""), "NFKD")
        texts = pc.replace_substring_regex(pc.utf8_lower(texts), _UNSEEN, "")
        texts = pc.replace_substring_regex(texts, "[\u2010-\u2015]", "-")
        for letter, plain in _LETTERS.items():
            texts = pc.replace_substring(texts, letter, plain)
    if pc.any(pc.match_substring_regex(texts, "[-.,_'\"]|  ")).as_py():
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pd.array(pc.utf8_trim_whitespace(texts), dtype=TEXT)
