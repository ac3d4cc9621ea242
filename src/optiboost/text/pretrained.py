"""Inference with a sentence-embedding model. Its files are read as data, and no code from them is executed."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from optiboost.runtime.optional_dependencies import import_optional
from optiboost.text.bert import is_bert
from optiboost.text.model_files import ModelFiles
from optiboost.text.static import StaticModel
from optiboost.text.transformer import TransformerModel

_POOLING_FILE = "1_Pooling/config.json"
_CONFIG_FILES = ("config.json", "tokenizer.json", "modules.json", "sentence_bert_config.json", _POOLING_FILE)
_PROMPT_FILE = "config_sentence_transformers.json"
_SAFETENSORS_FILE = "model.safetensors"
_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_SUPPORTED_MODULES = {"Transformer", "StaticEmbedding", "Pooling", "Normalize"}
_DEFAULT_MAX_TOKENS = 256  # used if a transformer specifies no limit
_STATIC_MAX_TOKENS = 512  # Model2Vec's default
_UNLIMITED_TOKENS = 1_000_000  # A `model_max_length` of at least this is a placeholder for "no limit".
_MAX_CHARACTERS_PER_TOKEN = 32  # A loose upper bound, used to truncate very long strings before tokenisation.


class _Settings(NamedTuple):
    pooling_mode: str
    max_tokens: int
    lowercase: bool = False
    prompt: str = ""


class SentenceEncoder:
    """A Model2Vec or Sentence Transformers model, specified by its directory or its name on the Hugging Face Hub.

    A transformer runs the publisher's ONNX file. A graph is built from a BERT's safetensors file only if there is no
    ONNX file, or if `expected_digest` identifies the safetensors file.

    Attributes
    ----------
    digest : str
        Identifies the function from text to embedding. It is the SHA-256 of the weights and `_CONFIG_FILES`, with a
        suffix if the model's settings differ from the base settings. So an `expected_digest` without a suffix selects
        the base settings. The caller must compare the two digests.
    revision : str or None
        The Hub commit, or None for a directory.
    """

    def __init__(
        self, name: str, allow_download: bool, expected_digest: str | None = None, revision: str | None = None
    ) -> None:
        self._name = name
        self._files = ModelFiles(name, allow_download, revision)
        self._config_contents = self._files.read_files(_CONFIG_FILES)
        self.revision = self._files.revision
        self._module_paths = {
            module["type"].rpartition(".")[2]: module.get("path", "") for module in self._parse_config("modules.json")
        }
        if unsupported_modules := self._module_paths.keys() - _SUPPORTED_MODULES:
            raise self._make_unsupported_error(f"its module {min(unsupported_modules)!r} is not supported")
        self._is_static = (
            "StaticEmbedding" in self._module_paths
            or self._parse_config("config.json").get("model_type") == "model2vec"
        )
        self._tokenizer_file = self._get_module_file("StaticEmbedding", "tokenizer.json")
        if self._tokenizer_file not in _CONFIG_FILES:
            self._config_contents |= self._files.read_files([self._tokenizer_file])
        if self._tokenizer_file not in self._config_contents:
            raise self._make_unsupported_error(f"it has no {self._tokenizer_file}")
        if not self._is_static:
            import_optional("onnxruntime", "embeddings")  # Fail before downloading weights that cannot be run.
        self._settings = self._get_base_settings()
        self._weights_path, self.digest = self._select_weights(expected_digest and expected_digest.partition("-")[0])
        if self.digest != expected_digest and (settings := self._read_settings()) != self._settings:
            self._settings = settings
            self.digest += "-" + hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:12]

    def _make_unsupported_error(self, reason: str) -> ValueError:
        return ValueError(f"The text model {self._name!r} cannot be used: {reason}.")

    def _parse_config(self, file: str) -> Any:
        try:
            return json.loads(self._config_contents.get(file, b"{}"))
        except ValueError as error:
            raise self._make_unsupported_error(f"{file} is not valid JSON ({error})") from error

    def _get_module_file(self, module: str, file: str) -> str:
        path = PurePosixPath(self._module_paths.get(module, ""), file)
        if Path(path).anchor or ".." in Path(path).parts:
            raise self._make_unsupported_error(f"the path of its module {module!r} is outside its directory")
        return str(path)

    def _get_pooling_mode(self, file: str) -> str:
        config = self._parse_config(file)
        flags = [key.split("_")[2] for key, value in config.items() if key.startswith("pooling_mode_") and value]
        mode = config.get("pooling_mode") or " and ".join(flags) or "mean"
        if mode not in ("mean", "cls"):
            raise self._make_unsupported_error(f"it pools by {mode}, and only mean and cls are supported")
        return mode

    def _get_max_tokens(self, default: int) -> int:
        if self._is_static:
            return _STATIC_MAX_TOKENS
        max_tokens = self._parse_config("sentence_bert_config.json").get("max_seq_length") or default
        return min(max_tokens, self._parse_config("config.json").get("max_position_embeddings", max_tokens))

    def _get_base_settings(self) -> _Settings:
        """Return the settings of a digest without a suffix. Saved models depend on them, so they must not change."""
        return _Settings(self._get_pooling_mode(_POOLING_FILE), self._get_max_tokens(_DEFAULT_MAX_TOKENS))

    def _read_settings(self) -> _Settings:
        """Return the settings that the model's publisher specifies."""
        has_pooling = "Pooling" in self._module_paths
        pooling_file = self._get_module_file("Pooling", "config.json") if has_pooling else _POOLING_FILE
        self._config_contents |= self._files.read_files([pooling_file, _PROMPT_FILE, "tokenizer_config.json"])
        if has_pooling and pooling_file not in self._config_contents:
            raise self._make_unsupported_error(f"modules.json lists a Pooling module, but it has no {pooling_file}")
        prompt_config = self._parse_config(_PROMPT_FILE)
        prompt_name = prompt_config.get("default_prompt_name")
        prompt = (prompt_config.get("prompts") or {}).get(prompt_name) if prompt_name else ""
        if prompt is None:
            raise self._make_unsupported_error(f"{_PROMPT_FILE} does not define its default prompt {prompt_name!r}")
        if prompt and not self._parse_config(pooling_file).get("include_prompt", True):
            raise self._make_unsupported_error("it has a default prompt, and include_prompt=false is not supported")
        token_limit = self._parse_config("tokenizer_config.json").get("model_max_length") or _UNLIMITED_TOKENS
        return _Settings(
            self._get_pooling_mode(pooling_file),
            self._get_max_tokens(int(token_limit) if token_limit < _UNLIMITED_TOKENS else _DEFAULT_MAX_TOKENS),
            bool(self._parse_config("sentence_bert_config.json").get("do_lower_case")),
            prompt,
        )

    def _select_weights(self, expected_digest: str | None) -> tuple[Path, str]:
        """Return the path and digest of the weights file that matches `expected_digest`, or else of the first one."""
        if self._is_static:
            files = [self._get_module_file("StaticEmbedding", _SAFETENSORS_FILE)]
        else:
            files = [*_ONNX_FILES, _SAFETENSORS_FILE] if is_bert(self._parse_config("config.json")) else [*_ONNX_FILES]
        candidates = []
        fetch_error = None
        for file in files:
            try:
                path = self._files.fetch_files([*_CONFIG_FILES, file]) / file
            except FileNotFoundError as error:  # The Hub's cache may contain only a later candidate.
                fetch_error = error
                continue
            if path.is_file():
                digest = self._compute_digest(path)
                if expected_digest in (None, digest):
                    return path, digest
                candidates.append((path, digest))
        if fetch_error is not None:
            raise fetch_error
        if candidates:
            return candidates[0]
        reason = "it" if self._is_static else f"it is not a BERT with a {_SAFETENSORS_FILE}, and"
        raise self._make_unsupported_error(f"{reason} has no {files[0]}")

    def _compute_digest(self, weights_path: Path) -> str:
        with weights_path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        for content in self._config_contents.values():
            digest.update(content)
        return digest.hexdigest()

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizers = import_optional("tokenizers", "embeddings")
        tokenizer = tokenizers.Tokenizer.from_str(self._config_contents[self._tokenizer_file].decode())
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(self._settings.max_tokens)
        return tokenizer.compile()

    @cached_property
    def _model(self) -> StaticModel | TransformerModel:
        try:
            if self._is_static:
                return StaticModel(
                    self._weights_path, self._parse_config(self._tokenizer_file)["model"], self._tokenizer
                )
            return TransformerModel(self._weights_path, self._parse_config("config.json"), self._settings.pooling_mode)
        except ValueError as error:
            raise self._make_unsupported_error(str(error)) from error

    def _tokenize_text(self, text: str) -> list[int]:
        text = self._settings.prompt + text
        text = (text.lower() if self._settings.lowercase else text).encode(errors="replace").decode()
        return self._tokenizer.encode(text, add_special_tokens=not self._is_static).ids

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return unit vectors, or zero where a static model knows no token. None depends on the other texts."""
        max_tokens = self._settings.max_tokens
        max_characters = _MAX_CHARACTERS_PER_TOKEN * max_tokens
        tokens = [self._tokenize_text(text[:max_characters]) for text in texts]
        if any(len(ids) >= max_tokens or len(text) > max_characters for ids, text in zip(tokens, texts, strict=True)):
            warnings.warn(
                f"The text model embeds only the first {max_tokens:,} tokens of a text, and some texts reach "
                "that limit. The n-grams include the remainder.",
                stacklevel=1,
            )
        vectors = self._model.embed_tokens(tokens)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
