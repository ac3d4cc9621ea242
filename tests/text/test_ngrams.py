"""Tests of n-gram features against scikit-learn's vectoriser, and of their ONNX export."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sentences import make_text_table, make_ticket_dataset, make_unicode_texts
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from optiboost.text.ngrams import NGRAM_NORM, NGrams
from optiboost.text.tokens import MAX_CHARACTERS


def test_terms_match_tf_idf_with_sqrt_idf():
    train_texts = [*make_ticket_dataset(60)[0]["message"], "", "a a zebra", *["same cell"] * 5]
    test_texts = [*make_ticket_dataset(20, seed=1)[0]["message"], "", "unseen", "REFUND refund  refund"]
    ngrams = NGrams.fit(make_text_table(train_texts), 0, 10_000)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True).fit(train_texts)
    assert ngrams.vocabulary == vectorizer.vocabulary_
    expected = NGRAM_NORM * normalize(vectorizer.transform(test_texts).toarray() / np.sqrt(vectorizer.idf_))
    assert_allclose(ngrams.transform(make_text_table(test_texts)).toarray(), expected, atol=1e-3)


def test_max_ngrams_selects_by_frequency():
    assert set(NGrams.fit(make_text_table(["a", "a", "a b", "b", "c", "c a b"]), 0, 2).vocabulary) == {" a ", " b "}


def test_row_terms_are_independent_of_other_rows():
    texts = make_unicode_texts(300, 0)
    ngrams = NGrams.fit(make_text_table(texts), 0, 10_000)
    weights = np.random.default_rng(0).random(len(ngrams.weights))
    assert_array_equal(
        (ngrams.transform(make_text_table(texts[::-1])) @ weights)[::-1],
        ngrams.transform(make_text_table(texts)) @ weights,
    )


def test_composed_and_decomposed_accents_give_equal_terms():
    ngrams = NGrams.fit(make_text_table(["café", "café"]), 0, 100)
    terms = ngrams.transform(make_text_table(["café", "CAFE\u0301"])).toarray()
    assert terms[0].all()
    assert_array_equal(terms[0], terms[1])


def test_long_text_is_truncated_with_warning():
    ngrams = NGrams.fit(make_text_table(["start end", "start end"]), 0, 100)
    with pytest.warns(UserWarning, match="first 50,000 characters"):
        terms = ngrams.transform(make_text_table(["start" + " " * MAX_CHARACTERS + "end", "start"])).toarray()
    assert_array_equal(terms[0], terms[1])
