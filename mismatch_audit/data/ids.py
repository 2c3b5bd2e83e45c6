"""Ids as spreadsheets save them: `7`, `7.0`, `007` and `7` with a stray space are one id."""

import re
import unicodedata

import numpy as np

from mismatch_audit.data.spreadsheet import as_whole

# What spreadsheets and pandas write for no value. NA is left out, since it is also a country and a region.
NO_ID = ("nan", "NaN", "n/a", "N/A", "#N/A", "null", "NULL", "#REF!", "#VALUE!", "#DIV/0!")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}\.000")  # 7 with decimals, or 7000
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+[1-9]\d")  # how Excel saves a number of 12 digits or more


def id_key(cell: str) -> str:
    """What the spellings of one id share. Letter case counts, as it does in the ids of videos."""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", cell)).split())
    if _THOUSANDS.fullmatch(text):
        return text.replace(",", "")
    text = text if _DOUBTFUL.fullmatch(text) else as_whole(text)
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def has_lost_digits(cell: str) -> bool:
    return _ROUNDED.fullmatch(cell) is not None


def in_one_spelling(ids: np.ndarray) -> np.ndarray:
    """Each id as it is first spelled. One of nothing but spaces becomes empty."""
    distinct, first, codes = np.unique(ids, return_index=True, return_inverse=True)
    spellings, kept = {"": ""}, distinct.copy()
    for place in np.argsort(first).tolist():
        kept[place] = spellings.setdefault(id_key(distinct[place]), distinct[place])
    return kept[codes]
