"""N-grams as terms: their ONNX export and principal components."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional_dependencies import import_onnxruntime
from sentences import make_text_table, make_ticket_dataset, make_unicode_texts

from optiboost.learners.text.components import TextComponents
from optiboost.learners.text.terms import NGramTerms
from optiboost.runtime.onnx_graph import GraphBuilder


@pytest.mark.parametrize("test_texts", [make_unicode_texts(200, 1), [""]], ids=["unicode", "empty"])
def test_onnx_tokenises_raw_strings_exactly(test_texts):
    ngrams = NGramTerms.fit(make_text_table(make_unicode_texts(500, 0)), 0, 10_000)
    graph = GraphBuilder()
    graph.text_values[0] = graph.add_input("text", object, 1)
    identity = graph.add_constant(np.eye(len(ngrams.weights)))
    graph.add_output("terms", ngrams.to_onnx(graph, "", identity), float, len(ngrams.weights))
    session = import_onnxruntime().InferenceSession(graph.build_model({}).SerializeToString())
    (terms,) = session.run(None, {"text": np.array(test_texts, object)[:, None]})
    assert_allclose(terms, ngrams.transform(make_text_table(test_texts)).toarray(), atol=1e-12)


def test_components_span_the_leading_singular_vectors():
    table = make_text_table(make_ticket_dataset(300)[0]["message"])
    ngrams = NGramTerms.fit(table, 0, 10_000)
    terms = ngrams.transform(table).toarray()
    basis = np.linalg.qr(TextComponents.fit(ngrams, table, 10, np.zeros((300, 0))).axes.astype(float))[0]
    max_squared_norm = (np.linalg.svd(terms, compute_uv=False)[:10] ** 2).sum()
    assert ((terms @ basis) ** 2).sum() > 0.95 * max_squared_norm
