"""A voter group's text features. They are fitted once for all learners, on its training rows and without labels."""

from dataclasses import replace

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.sample import TrainingSample
from optiboost.learners.text.components import TextComponents, append_components
from optiboost.learners.text.terms import EmbeddingTerms, NGramTerms, TextTerms
from optiboost.learners.toolkit.input_selection import build_candidate_inputs
from optiboost.learners.toolkit.rows import CHUNK_ROW_COUNT, iter_sample_chunks, subsample_rows
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.memo import Memo
from optiboost.text.embeddings import TextModel

_MAX_NGRAMS = 50_000
_MAX_COEFFICIENTS = 600_000  # n-grams × classes, over all columns: this bounds the size of a linear model
_MIN_NGRAMS = 1000
_MAX_INPUTS = 500  # non-text inputs that the components are decorrelated from
_N_COMPONENTS = {NGramTerms: 20, EmbeddingTerms: 32}  # More components are slower and no more accurate.


def fit_text_terms(sample: TrainingSample, model: TextModel | None) -> list[TextTerms]:
    """Return the embeddings of each text column if `model` is not None, followed by the n-grams of each."""

    def fit_terms() -> list[TextTerms]:
        table = subsample_rows(sample, CHUNK_ROW_COUNT)[1]
        terms: list[TextTerms] = []
        if model is not None:
            model.load_for_fit()
            for column in table.texts:
                embeddings = EmbeddingTerms(column, model)
                embeddings.embed(sample.table.select_rows(sample.rows), sample.monitor, sample.n_threads)
                terms.append(embeddings)
        max_ngrams = max(_MIN_NGRAMS, min(_MAX_NGRAMS, _MAX_COEFFICIENTS // (sample.n_classes * len(table.texts))))
        for column in table.texts:
            sample.monitor.advance()
            terms.append(NGramTerms.fit(table, column, max_ngrams))
        return [block for block in terms if len(block.columns)]

    return sample.cache.get_or_compute(("text terms", model), fit_terms) if sample.table.texts else []


def extend_sample(sample: TrainingSample, model: TextModel | None) -> tuple[TrainingSample, tuple[TextComponents, ...]]:
    """Return `sample` with the principal components of its text appended as columns, and those components."""

    def fit_components() -> tuple[TrainingSample, tuple[TextComponents, ...]]:
        table = subsample_rows(sample, CHUNK_ROW_COUNT)[1]
        selected_terms = [
            terms for terms in fit_text_terms(sample, model) if model is None or isinstance(terms, EmbeddingTerms)
        ]
        inputs = _encode_non_text_columns(table)
        with serial_blas:
            fitted_components = [
                TextComponents.fit(terms, table, _N_COMPONENTS[type(terms)], inputs) for terms in selected_terms
            ]
        components = tuple(filter(len, fitted_components))
        extended = _extend_in_chunks(sample, components)
        return replace(sample, table=extended, rows=np.arange(len(sample), dtype=np.int32), cache=Memo()), components

    extended, components = sample.cache.get_or_compute(("extended sample", model), fit_components)
    return replace(extended, monitor=sample.monitor, n_threads=sample.n_threads), components


def _encode_non_text_columns(table: Table) -> np.ndarray:
    return build_candidate_inputs(table).select(slice(_MAX_INPUTS)).transform(table)


def _extend_in_chunks(sample: TrainingSample, components: tuple[TextComponents, ...]) -> Table:
    """Append the components chunk by chunk, so that only one chunk's n-grams are in memory at a time."""
    empty_table = append_components(sample.table.select_rows(slice(0)), components)
    values = np.empty((len(sample), empty_table.values.shape[1]), empty_table.values.dtype)
    for chunk, table in iter_sample_chunks(sample):
        values[chunk] = append_components(table, components).values
    return Table(values, empty_table.categorical_mask)
