"""Pretrained embeddings of one text column, and the reference to the model that computes them."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from optiboost.data.table import Table
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.progress import ProgressMonitor
from optiboost.runtime.threads import map_on_threads
from optiboost.runtime.validation import ParameterError
from optiboost.text.pretrained import SentenceEncoder

EMBEDDING_NORM = 2.0  # The counterpart of `NGRAM_NORM`. A power of two, so that scaling is exact.
_CHUNK_TEXT_COUNT = 256
_ENCODER_CACHE: dict[str, SentenceEncoder] = {}  # by digest


def _shorten_digest(digest: str) -> str:
    file_digest, separator, settings_digest = digest.partition("-")
    return file_digest[:12] + separator + settings_digest


@dataclass(frozen=True)
class TextModel:
    """A reference to a sentence-embedding model. It contains no weights, so it is cheap to serialize."""

    name: str
    digest: str
    width: int
    revision: str | None = field(default=None, compare=False)  # the Hub commit, if it is known

    @classmethod
    def from_name(cls, name: str | Path, expected: TextModel | None = None) -> TextModel:
        """Load a model from a directory or the Hugging Face Hub, and cache it for classifiers fitted with it.

        `expected` is the model of an earlier fit. It selects the revision, the weights file and the settings.
        """
        if not isinstance(name, str | Path) or not name:
            raise ParameterError(
                f"The 'text_model' parameter must be None, a model name or a directory. Got {name!r} instead."
            )
        directory = Path(name).expanduser()
        name = str(directory.resolve() if directory.is_dir() else name)
        if expected is None:
            encoder = SentenceEncoder(name, allow_download=True)
        else:
            encoder = expected._create_encoder(name, allow_download=True)
        width = _ENCODER_CACHE.setdefault(encoder.digest, encoder).embed([""]).shape[1]
        return cls(name, encoder.digest, width, encoder.revision)

    def _create_encoder(self, name: str, allow_download: bool) -> SentenceEncoder:
        if name == self.name and self.revision is not None:
            with suppress(FileNotFoundError):  # The main branch may have identical files, which the digest verifies.
                return SentenceEncoder(name, allow_download, self.digest, self.revision)
        return SentenceEncoder(name, allow_download, self.digest)

    def load(self, name: str | Path | None = None) -> SentenceEncoder:
        """Load the model with this digest, from `name` if provided. Only an explicit `name` can cause a download."""
        if name is not None:
            self._verify_digest(TextModel.from_name(name, self).digest, name)
        elif self.digest not in _ENCODER_CACHE:
            encoder = self._create_encoder(self.name, allow_download=False)
            self._verify_digest(encoder.digest, self.name)
            _ENCODER_CACHE[self.digest] = encoder
        return _ENCODER_CACHE[self.digest]

    def load_for_fit(self) -> None:
        """Load the model, allowing a remote worker to download it, since the user specified it for this fit."""
        self.load(None if self.digest in _ENCODER_CACHE else self.name)

    def _verify_digest(self, digest: str, name: str | Path) -> None:
        if digest != self.digest:
            raise ValueError(
                f"This model was fitted with the text model {self.name!r} of digest {_shorten_digest(self.digest)}, "
                f"but {str(name)!r} has digest {_shorten_digest(digest)}. "
                "Another model's embeddings would give wrong predictions."
            )


@dataclass(frozen=True)
class Embeddings:
    """Features that are a text's float16 embedding times `EMBEDDING_NORM`, or zero for an empty string."""

    column: int
    model: TextModel

    @property
    def columns(self) -> np.ndarray:
        return np.full(self.model.width, self.column)

    @property
    def cache_key(self) -> tuple[int, str]:
        return self.column, self.model.digest

    def embed(self, table: Table, monitor: ProgressMonitor, n_threads: int) -> dict[str, np.ndarray]:
        """Return a mapping from text to embedding. A fit or prediction embeds each text once, across voter groups."""
        cache = table.text_cache.get_or_compute(self.model.digest, lambda: {"": np.zeros(self.model.width, np.float16)})
        texts = [text for text in dict.fromkeys(table.texts[self.column]) if text not in cache]

        def embed_chunk(chunk: slice) -> None:
            monitor.advance()
            uncached_texts = [text for text in texts[chunk] if text not in cache]  # Other threads fill the cache too.
            if uncached_texts:
                cache.update(
                    zip(uncached_texts, self.model.load().embed(uncached_texts).astype(np.float16), strict=True)
                )

        map_on_threads(embed_chunk, make_chunk_slices(len(texts), 1, _CHUNK_TEXT_COUNT), n_threads, monitor)
        return cache

    def transform(self, table: Table) -> np.ndarray:
        def gather_embeddings() -> np.ndarray:
            cache = self.embed(table, ProgressMonitor(), 1)
            vectors = np.array([cache[text] for text in table.texts[self.column]], np.float32)
            return EMBEDDING_NORM * vectors.reshape(len(table), self.model.width)

        return table.cache.get_or_compute(self.cache_key, gather_embeddings)
