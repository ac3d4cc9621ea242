"""TF-IDF on the character n-grams of one column."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from optiboost.data.table import MIN_ANONYMOUS_COUNT, Table
from optiboost.runtime.pickling import PickleFieldsMixin
from optiboost.text.tokens import MAX_NGRAM_LENGTH, TokenCounts

NGRAM_NORM = 2.5  # The L2 norm of a row's terms. Its ratio to a category indicator's 1 sets the weaker penalty on text.
PADDING = -1


@dataclass(frozen=True)
class NGrams(PickleFieldsMixin):
    """An n-gram's term is (1 + ln count) times its weight. Each row is then scaled to the L2 norm `NGRAM_NORM`."""

    column: int
    characters: np.ndarray  # int32, n-grams × MAX_NGRAM_LENGTH: code points, padded at the end
    weights: np.ndarray  # float16
    folds_width: bool = True  # Whether full-width letters match their ASCII forms.

    @classmethod
    def fit(cls, table: Table, column: int, max_ngrams: int) -> Self:
        """Select at most `max_ngrams` of the most frequent n-grams, except those that could spell a rare value.

        An n-gram in fewer than `MIN_ANONYMOUS_COUNT` rows must occur in plain words of two different texts. A name
        that is repeated in a few rows is therefore not stored, nor is a number or an address within a text.
        """
        tokens = TokenCounts.from_column(table, column)
        document_frequencies = tokens.count_document_frequencies()
        document_frequencies *= (document_frequencies >= MIN_ANONYMOUS_COUNT) | (tokens.count_plain_word_texts() > 1)
        selected_indices = np.argsort(-document_frequencies, kind="stable")[
            : min(max_ngrams, np.count_nonzero(document_frequencies))
        ]
        # Sort alphabetically, because the order of first occurrence would reveal the training texts.
        selected_indices = np.array(sorted(selected_indices.tolist(), key=tokens.ngrams.__getitem__), int)
        ngrams = [tokens.ngrams[index] for index in selected_indices.tolist()]
        lengths = np.fromiter(map(len, ngrams), int)
        code_points = np.array(ngrams, f"U{MAX_NGRAM_LENGTH}").view(np.int32).reshape(-1, MAX_NGRAM_LENGTH)
        characters = np.where(np.arange(MAX_NGRAM_LENGTH) < lengths[:, None], code_points, PADDING)
        inverse_frequencies = 1 + np.log((1 + len(table)) / (1 + document_frequencies[selected_indices]))
        return cls(column, characters, np.sqrt(inverse_frequencies).astype(np.float16))

    @property
    def columns(self) -> np.ndarray:
        return np.full(len(self.weights), self.column)

    @property
    def lengths(self) -> np.ndarray:
        return (self.characters != PADDING).sum(axis=1)

    @cached_property
    def cache_key(self) -> tuple[int, bool, bytes]:
        """A content-based key, which is equal for copies such as those returned by other processes."""
        return (
            self.column,
            self.folds_width,
            hashlib.sha256(self.characters.tobytes() + self.weights.tobytes()).digest(),
        )

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        padded = self.characters.clip(0).view(f"U{MAX_NGRAM_LENGTH}").ravel().tolist()
        ngrams = (ngram.ljust(length, "\0") for ngram, length in zip(padded, self.lengths.tolist(), strict=True))
        return {ngram: term for term, ngram in enumerate(ngrams)}

    @cached_property
    def _float64_weights(self) -> np.ndarray:
        return self.weights.astype(float)

    def transform(self, table: Table) -> csr_array:
        return table.cache.get_or_compute(
            self.cache_key, lambda: self._compute_tf_idf(TokenCounts.from_column(table, self.column, self.folds_width))
        )

    def _compute_tf_idf(self, tokens: TokenCounts) -> csr_array:
        terms = tokens.count_ngrams(self.vocabulary)
        terms.data = (1 + np.log(terms.data)) * self._float64_weights[terms.indices]
        row_nnz = np.diff(terms.indptr)
        nonempty_mask = row_nnz > 0
        norms = np.sqrt(np.add.reduceat(terms.data**2, terms.indptr[:-1][nonempty_mask]))
        terms.data *= np.repeat(NGRAM_NORM / norms, row_nnz[nonempty_mask])
        return terms if len(row_nnz) == len(tokens.text_indices) else terms[tokens.text_indices]
