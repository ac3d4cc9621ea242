"""The pool's feature matrices, computed once per job and optionally cached on disk."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from optiboost.data.columns import to_object_array
from optiboost.data.table import Table
from optiboost.labelling.pool import Pool
from optiboost.labelling.review.fingerprint import hash_strings
from optiboost.runtime.atomic_write import open_atomic
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.text.embeddings import TextModel
from optiboost.text.ngrams import NGrams

_CACHE_FILE_NAME = "review-features.npz"
_CACHE_VERSION = 2
_MAX_Z_SCORE = 4.0
_MAX_INDICATOR_COLUMNS = 256
_MAX_INDICATOR_CELLS = 10**8
_COMPONENT_COUNT = 16
_EMBEDDING_WEIGHT = 1.5
_MAX_FIT_ROWS = 10_000
_MAX_CHARACTER_NGRAMS = 50_000
_MAX_NGRAM_CHARACTERS = 30_000_000  # Character n-grams take about 15 bytes per character, so larger pools omit them.
_WORD_PREFIX_PATTERN = r"\b(\w{2,6})\w*"  # A stemmer for any language with suffixes.
_TEXTS_PER_CHUNK = 4_096


@dataclass(frozen=True)
class PoolFeatures:
    """Single-precision features without missing values. No label is used to compute them."""

    dense: np.ndarray  # Standardised columns, category indicators, and text components or embeddings.
    terms: sparse.csr_array  # Rows of at most unit norm: n-grams, rare categories, or a sparse input.
    has_tabular_columns: bool


def load_or_compute_features(
    pool: Pool, pool_digest: str, text_model: str | None, cache_directory: Path | None
) -> PoolFeatures:
    """Return the features, from the cache if it matches. After growth, only new texts are embedded."""
    path = None if cache_directory is None else cache_directory / _CACHE_FILE_NAME
    cache = _read_cache(path)
    if cache and str(cache["text_model"]) != str(text_model):
        cache = {}
    if cache and str(cache["pool_digest"]) == pool_digest:
        terms = sparse.csr_array((cache["data"], cache["indices"], cache["indptr"]), tuple(cache["shape"]))
        return PoolFeatures(cache["dense"], terms, bool(cache["has_tabular_columns"]))
    table = pool.encode_rows(np.arange(pool.n_rows))[1]
    texts = _join_texts(table)
    embeddings, embedding_cache = _embed_texts(texts, text_model, cache)
    features = _compute_features(table, texts, embeddings)
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        terms = features.terms
        with open_atomic(path) as file:
            np.savez(
                file,
                allow_pickle=False,
                version=_CACHE_VERSION,
                pool_digest=pool_digest,
                text_model=str(text_model),
                dense=features.dense,
                has_tabular_columns=features.has_tabular_columns,
                data=terms.data,
                indices=terms.indices,
                indptr=terms.indptr,
                shape=terms.shape,
                **embedding_cache,
            )
    return features


def _read_cache(path: Path | None) -> dict[str, np.ndarray]:
    """Return nothing for a missing, corrupt or outdated cache, since it can be recomputed."""
    if path is None:
        return {}
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays) if arrays["version"] == _CACHE_VERSION else {}
    except FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
        return {}


def _join_texts(table: Table) -> np.ndarray | None:
    """Return one text per row. Short columns go first, since a text model truncates its input."""
    columns = sorted(table.texts.values(), key=lambda cells: sum(map(len, cells)))
    if len(columns) < 2:
        return columns[0] if columns else None
    return to_object_array(["\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)])


def _embed_texts(
    texts: np.ndarray | None, text_model: str | None, cache: dict[str, np.ndarray]
) -> tuple[np.ndarray | None, dict[str, Any]]:
    """Return each row's embedding, and the cache entries that hold those of the distinct texts."""
    if text_model is None:
        return None, {}
    if texts is None:
        raise ValueError(f"text_model={text_model!r} was given, but X has no column of free text.")
    model = TextModel.from_name(text_model)
    hashes, first_indices, inverse = np.unique(hash_strings(texts.tolist()), return_index=True, return_inverse=True)
    vectors = np.zeros((len(hashes), model.width), np.float16)
    is_missing = texts[first_indices] != ""
    if cache and str(cache["model_digest"]) == model.digest:
        _, indices, cached = np.intersect1d(hashes, cache["text_hashes"], assume_unique=True, return_indices=True)
        vectors[indices], is_missing[indices] = cache["embeddings"][cached], False
    missing = np.flatnonzero(is_missing)
    for chunk in make_chunk_slices(len(missing), 1, _TEXTS_PER_CHUNK):
        vectors[missing[chunk]] = model.load().embed(texts[first_indices[missing[chunk]]].tolist())
    entries = {"model_digest": np.array(model.digest), "text_hashes": hashes, "embeddings": vectors}
    return vectors[inverse].astype(np.float32), entries


def _compute_features(table: Table, texts: np.ndarray | None, embeddings: np.ndarray | None) -> PoolFeatures:
    row_count = len(table)
    sample = np.sort(np.random.default_rng(0).permutation(row_count)[:_MAX_FIT_ROWS])
    if table.is_sparse:
        terms = sparse.csr_array(table.values, dtype=np.float32, copy=True)
        terms.data = np.nan_to_num(terms.data)
        terms.data /= np.sqrt(terms.power(2).sum(axis=1).max()) or 1
        return PoolFeatures(_compute_components(terms, sample), terms, has_tabular_columns=False)

    indicators, rare_indicators = _encode_categories(table)
    dense_blocks = [_standardize_numbers(table), indicators]
    has_tabular_columns = any(block.shape[1] for block in dense_blocks)
    term_blocks = [rare_indicators]
    if texts is not None:
        ngrams = _compute_ngrams(texts, sample)
        text_blocks = [_compute_components(ngrams, sample)]
        if embeddings is not None:
            text_blocks.append(_EMBEDDING_WEIGHT * normalize(embeddings - embeddings.mean(axis=0)))
        scale = max(1.0, sum(float(block[sample].var(axis=0).sum()) for block in dense_blocks)) ** 0.5
        dense_blocks += [scale * block for block in text_blocks]
        term_blocks.append(ngrams)
    terms = sparse.hstack(term_blocks, "csr", np.float32)
    return PoolFeatures(np.hstack(dense_blocks, dtype=np.float32), terms, has_tabular_columns)


def _standardize_numbers(table: Table) -> np.ndarray:
    """Return clipped z-scores of the varying numeric columns, and indicators of their missing values."""
    columns = []
    for index in np.flatnonzero(~table.categorical_mask):
        values = table.values[:, index].astype(float)
        is_finite = np.isfinite(values)
        if not is_finite.any():
            continue
        if not is_finite.all():
            columns.append((~is_finite).astype(np.float32))
        values /= np.abs(values[is_finite]).max() or 1  # Squares of huge values would overflow.
        # The second pass restores the resolution that extreme outliers take from the first.
        for _ in range(2):
            values = (values - values[is_finite].mean()) / (values[is_finite].std() or 1)
            values = np.where(is_finite, np.clip(values, -_MAX_Z_SCORE, _MAX_Z_SCORE), 0)
        if np.ptp(values):
            columns.append(values.astype(np.float32))
    return np.column_stack(columns) if columns else np.empty((len(table), 0), np.float32)


def _encode_categories(table: Table) -> tuple[np.ndarray, sparse.csr_array]:
    """Return one-hot columns: dense for the most frequent categories, sparse for the others."""
    row_count = len(table)
    blocks = [sparse.csr_array((row_count, 0), dtype=np.float32)]
    for index in np.flatnonzero(table.categorical_mask):
        categories, codes = np.unique(table.values[:, index], return_inverse=True)
        if len(categories) > 1:
            blocks.append(sparse.csr_array((np.ones(row_count, np.float32), codes, np.arange(row_count + 1))))
    indicators = sparse.hstack(blocks, "csr")
    by_frequency = np.argsort(-indicators.sum(axis=0), kind="stable")
    dense_count = min(_MAX_INDICATOR_COLUMNS, _MAX_INDICATOR_CELLS // row_count)
    return indicators[:, by_frequency[:dense_count]].toarray(), indicators[:, by_frequency[dense_count:]] / len(blocks)


def _compute_ngrams(texts: np.ndarray, sample: np.ndarray) -> sparse.csr_array:
    """Return TF-IDF of word prefixes, of their pairs and, unless the pool is very large, of character n-grams."""
    hasher = HashingVectorizer(
        token_pattern=_WORD_PREFIX_PATTERN, ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
    )
    counts = hasher.transform(texts)
    words = sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))
    words = words[:, np.flatnonzero(np.bincount(words.indices) > 1)]
    if sum(map(len, texts)) > _MAX_NGRAM_CHARACTERS:
        return words
    table = Table(np.empty((len(texts), 1)), np.zeros(1, bool), {0: texts})
    ngrams = NGrams.fit(table.select_rows(sample), 0, _MAX_CHARACTER_NGRAMS)
    if not len(ngrams.columns):
        return words
    characters = [
        normalize(ngrams.transform(table.select_rows(chunk))).astype(np.float32)
        for chunk in make_chunk_slices(len(table), 1, _TEXTS_PER_CHUNK)
    ]
    return sparse.hstack([0.87 * words, 0.5 * sparse.vstack(characters, "csr")], "csr")


def _compute_components(terms: sparse.csr_array, sample: np.ndarray) -> np.ndarray:
    """Return the centred, unit-norm leading singular components of each row."""
    used = np.flatnonzero(np.bincount(terms[sample].indices))
    component_count = min(_COMPONENT_COUNT, len(sample), len(used))
    if not component_count:
        return np.empty((terms.shape[0], 0), np.float32)
    terms = terms[:, used]
    axes = randomized_svd(terms[sample], component_count, n_iter=2, random_state=0)[2]
    components = terms @ axes.T
    return normalize(components - components.mean(axis=0))
