"""Detection of free-text columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

_HIGH_CARDINALITY = 30
_LONG_TAIL_FRACTION = 0.15  # If this fraction of the distinct values occurs once, unseen values are expected.
_MIN_WORDS_PER_NAME = 1.5
_MIN_WORDS_PER_SENTENCE = 5
_MAX_SAMPLE_SIZE = 2000
# Scripts without spaces have about two characters per word. A token with a digit counts as a code, not a word.
_WORD_PATTERN = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\s\d]{2,}(?!\S)"
)
_UNSPACED_WORD_PATTERN = re.compile(r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2})")
_EMAIL_PATTERN = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]+\.[\w.-]+")
_TOKEN_PATTERN = re.compile(r"[^\s!-/:-@\[-`{-~、]+")  # A run without white space or punctuation.
_LIST_SEPARATOR_PATTERN = re.compile(r"[;,|、]")
_URL_PATTERN = re.compile(r"(?:[a-z]+://|www\.|/|[\w.-]++(?<=[a-z])/)\S+")
_MAX_INSPECTED_CHARACTERS = 1000
_MIN_JOINED_WORD_LENGTH = 3
_MAX_WORD_FREQUENCY = 0.9  # A word in more of the values is a fixed part of their format, such as a prefix or a host.
_MIN_WORDS_PER_URL = 0.75
_MIN_WORDS_PER_SLUG = 2.5  # More than a user name such as first.last has.


def _count_words(value: str) -> int:
    return len(_WORD_PATTERN.findall(_UNSPACED_WORD_PATTERN.sub(r" \1 ", value)))


def _find_joined_words(value: str) -> set[str]:
    """Return the words between punctuation. Except in a list, an upper-case token is a part of a code."""
    is_list = _LIST_SEPARATOR_PATTERN.search(value) is not None
    return {
        token.casefold()
        for token in _TOKEN_PATTERN.findall(_EMAIL_PATTERN.sub(" ", value))
        if (len(token) >= _MIN_JOINED_WORD_LENGTH or not token.isascii())
        and not any(map(str.isdigit, token))
        and (is_list or not token.isupper())
    }


def _has_joined_words(values: list[str]) -> bool:
    """Return whether `values` are lists, URLs or slugs. Their words recur, unlike the parts of random identifiers."""
    values = [unicodedata.normalize("NFKC", value[:_MAX_INSPECTED_CHARACTERS]) for value in values]
    frequencies = Counter(word for value in values for word in _find_joined_words(value))
    # Random tokens of three letters collide in a large sample, so the required frequency grows with its size.
    min_frequency = 2 + len(values) // 500
    max_frequency = _MAX_WORD_FREQUENCY * len(values)
    word_count = sum(frequency for frequency in frequencies.values() if min_frequency <= frequency <= max_frequency)
    if 2 * sum(bool(_URL_PATTERN.fullmatch(value)) for value in values) > len(values):
        return word_count >= _MIN_WORDS_PER_URL * len(values)
    is_list = 2 * sum(bool(_LIST_SEPARATOR_PATTERN.search(value)) for value in values) > len(values)
    return word_count >= (_MIN_WORDS_PER_NAME if is_list else _MIN_WORDS_PER_SLUG) * len(values)


def is_free_text(variant_counts: Mapping[str, int]) -> bool:
    """Return whether the counted values are sentences, names or joined words rather than categories or codes."""
    counts: Counter[str] = Counter()
    variant_by_key: dict[str, str] = {}
    for variant, count in variant_counts.items():
        key = variant.casefold()
        counts[key] += count
        variant_by_key[key] = max(variant, variant_by_key.get(key, ""))
    n_singletons = sum(count == 1 for count in counts.values())
    is_high_cardinality = len(counts) >= _HIGH_CARDINALITY
    if not is_high_cardinality and (len(counts) < 2 or 2 * n_singletons < sum(counts.values())):
        return False
    values = sorted(counts)[:: len(counts) // _MAX_SAMPLE_SIZE + 1]
    mean_word_count = sum(map(_count_words, values)) / len(values)
    if n_singletons < _LONG_TAIL_FRACTION * len(counts):
        return mean_word_count >= _MIN_WORDS_PER_SENTENCE
    return mean_word_count >= _MIN_WORDS_PER_NAME or _has_joined_words([variant_by_key[key] for key in values])
