"""Character n-gram counts. Each unique text is split once, and each unique word is analysed once."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, count, repeat
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from optiboost.data.table import Table

MAX_CHARACTERS = 50_000  # per text
MAX_NGRAM_LENGTH = 4
_WORD_CACHE_SIZE = 30_000  # during one fit or prediction
# From U+2600 upwards (emoji, Chinese, Japanese and Korean), one or two characters are as informative as a short word.
_LOGOGRAM_CLASS = "[\u2600-\U0010ffff]"
_IDENTIFIER_PATTERN = re.compile(r"[\d@]")
_LOGOGRAM_PATTERN = re.compile(_LOGOGRAM_CLASS)
_FULL_WIDTH_PATTERN = re.compile("[\uff01-\uff5e]+")
_LOGOGRAM_BIGRAM_PATTERN = re.compile(f"(?=({_LOGOGRAM_CLASS}{{2}}))")


def fold_case(text: str) -> str:
    """Convert `text` to lower case by a per-character mapping, which ONNX can reproduce."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def fold_width(text: str) -> str:
    """Replace the full-width forms of ASCII characters by those characters."""
    return text if text.isascii() else _FULL_WIDTH_PATTERN.sub(lambda match: normalize("NFKC", match[0]), text)


def _split_words(text: str, folds_width: bool) -> list[str]:
    if len(text) > MAX_CHARACTERS:
        warnings.warn(f"Only the first {MAX_CHARACTERS:,} characters of each text value are used.", stacklevel=1)
    text = text[:MAX_CHARACTERS]
    return fold_case(normalize("NFC", fold_width(text) if folds_width else text)).split()


@cache
def _get_analyser() -> Callable[[str], list[str]]:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer="char_wb", ngram_range=(3, MAX_NGRAM_LENGTH), lowercase=False).build_analyzer()


def _extract_ngrams(word: str) -> list[str]:
    ngrams = _get_analyser()(word)
    return (
        ngrams if word.isascii() else ngrams + _LOGOGRAM_PATTERN.findall(word) + _LOGOGRAM_BIGRAM_PATTERN.findall(word)
    )


def _factorize_strings(items: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    """Return each item's index among the unique items, and the unique items."""
    indices: dict[str, int] = defaultdict(count().__next__)
    return np.fromiter(map(indices.__getitem__, items), np.int32), list(indices)


def _count_tokens(items: Sequence[str], split: Callable[[str], list[str]]) -> tuple[csr_array, list[str]]:
    """Return the count matrix (items × unique tokens), and the unique tokens."""
    lengths = [0]

    def split_item(item: str) -> list[str]:
        tokens = split(item)
        lengths.append(len(tokens))
        return tokens

    indices, tokens = _factorize_strings(chain.from_iterable(map(split_item, items)))
    ones = np.ones(len(indices), np.int32)
    return csr_array((ones, indices, np.cumsum(lengths)), (len(items), len(tokens))), tokens


@dataclass(frozen=True)
class TokenCounts:
    text_indices: np.ndarray  # each row's index among the unique texts
    words_by_text: csr_array
    ngrams_by_word: csr_array
    ngrams: list[str]
    words: list[str]

    @staticmethod
    def from_column(table: Table, column: int, folds_width: bool = True) -> TokenCounts:
        """Tokenise a text column. The result is cached on `table` for all voter groups."""

        def tokenise() -> TokenCounts:
            indices, unique_texts = _factorize_strings(table.texts[column])
            words_by_text, words = _count_tokens(unique_texts, partial(_split_words, folds_width=folds_width))
            analyse = table.text_cache.get_or_compute("analyser", lambda: lru_cache(_WORD_CACHE_SIZE)(_extract_ngrams))
            return TokenCounts(indices, words_by_text, *_count_tokens(words, analyse), words)

        return table.cache.get_or_compute(("tokens", column, folds_width), tokenise)

    def count_document_frequencies(self) -> np.ndarray:
        """Return the number of rows that contain each of `ngrams`."""
        counts = self.words_by_text @ self.ngrams_by_word
        counts.data[:] = 1
        return np.bincount(self.text_indices) @ counts

    def count_plain_word_texts(self) -> np.ndarray:
        """Return the number of unique texts that contain each of `ngrams` in a word with no digit and no @."""
        # Text without spaces is one long word, which is no identifier just because it contains a digit.
        plain_words = np.flatnonzero(
            [not _IDENTIFIER_PATTERN.search(word) or bool(_LOGOGRAM_PATTERN.search(word)) for word in self.words]
        )
        counts = self.words_by_text[:, plain_words] @ self.ngrams_by_word[plain_words]
        return np.bincount(counts.indices, minlength=len(self.ngrams))

    def count_ngrams(self, vocabulary: Mapping[str, int]) -> csr_array:
        """Return unique texts × `vocabulary`. A text's entry order, and thus its sums, depend only on that text."""
        terms = np.fromiter(map(vocabulary.get, self.ngrams, repeat(-1)), np.int32)[self.ngrams_by_word.indices]
        in_vocabulary = terms >= 0
        indptr = np.append(0, in_vocabulary.cumsum())[self.ngrams_by_word.indptr]
        counts_by_word = csr_array(
            (np.ones(indptr[-1]), terms[in_vocabulary], indptr), (len(indptr) - 1, len(vocabulary))
        )
        return self.words_by_text @ counts_by_word
