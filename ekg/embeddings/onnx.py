"""Vectors from a sentence-embedding model in ONNX form, run in this process."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from ekg.embeddings.embedder import Embedder, Vector
from ekg.errors import EkgError, SettingsError, install_advice

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_FILES = ["tokenizer.json", "tokenizer_config.json", _POOLING, *(f"{name}*" for name in _WEIGHTS)]
_MAX_TOKENS = 512
# A token is seldom longer than 40 characters, so the rest of a text need not be tokenized.
_MAX_CHARACTERS = 40 * _MAX_TOKENS
_BATCH = 16

log = logging.getLogger(__name__)


class OnnxEmbedder(Embedder):
    """EMBEDDINGS_MODEL is a folder, or a name at Hugging Face that is downloaded once."""

    is_remote = False
    default_model = "Xenova/all-MiniLM-L6-v2"

    def check(self) -> None:
        for module in ("onnxruntime", "tokenizers", *(() if self._folder.is_dir() else ("huggingface_hub",))):
            if not find_spec(module):
                raise _missing_module(module)

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            # Texts of like length go together, since a batch is padded to its longest.
            order = sorted(texts, key=len)
            parts = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
            vectors = {text: v for part in parts for text, v in zip(part, self._loaded.embed(part), strict=True)}
        except ModuleNotFoundError as error:
            raise _missing_module(error.name) from error
        return [vectors[text] for text in texts]

    @property
    def _folder(self) -> Path:
        return self.settings.home / Path(self.model).expanduser()

    @cached_property
    def _loaded(self) -> _Model:
        folder = self._folder if self._folder.is_dir() else download(self.model)
        if not _is_complete(folder):
            raise SettingsError(
                f"The model {self.model} lacks tokenizer.json or onnx/model.onnx. "
                f"Set EMBEDDINGS_MODEL to one in ONNX form, such as {self.default_model}."
            )
        try:
            return _Model(folder)
        except ImportError:
            raise
        except Exception as error:  # Neither library's errors share a narrower class.
            raise SettingsError(f"Cannot load the model in {folder}: {error}. Fetch it again.") from error


class _Model:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        limit = min(_read(folder / "tokenizer_config.json").get("model_max_length") or _MAX_TOKENS, _MAX_TOKENS)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
        tokenizer.truncation = Truncation(int(limit))
        self._tokenizer = tokenizer.compile()
        self._takes_first = bool(_read(folder / _POOLING).get("pooling_mode_cls_token"))
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        weights = next(folder / name for name in _WEIGHTS if (folder / name).is_file())
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, texts: list[str]) -> list[Vector]:
        import numpy as np

        encoded = self._tokenizer.encode_batch([text.lstrip()[:_MAX_CHARACTERS] for text in texts])
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        arrays = {name: np.array([getattr(item, f) for item in encoded], np.int64) for name, f in fields.items()}
        outputs = [output.name for output in self._session.get_outputs()]
        wanted = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        try:
            (values,) = self._session.run([wanted], {i.name: arrays[i.name] for i in self._session.get_inputs()})
        except Exception as error:
            raise EkgError(f"The model failed: {error}. Set EMBEDDINGS_MODEL to a sentence-embedding model.") from error
        if values.ndim == 3:
            values = values[:, 0] if self._takes_first else (values * arrays["attention_mask"][:, :, None]).sum(axis=1)
        vectors: list[Vector] = (values / np.linalg.norm(values, axis=1, keepdims=True)).tolist()
        return vectors


def download(name: str) -> Path:
    """The cached copy if there is one, so that runs need no network and the model does not change under them."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        if _is_complete(cached := Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))):
            return cached
    log.info("Downloading the model %s from Hugging Face.", name)
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise EkgError(
            f"Cannot fetch the model {name}: {reason}. Set EMBEDDINGS_MODEL to a name at Hugging Face, or to a folder."
        ) from error


def _is_complete(folder: Path) -> bool:
    return (folder / "tokenizer.json").is_file() and any((folder / name).is_file() for name in _WEIGHTS)


def _read(path: Path) -> dict[str, Any]:
    return dict(orjson.loads(path.read_bytes())) if path.is_file() else {}


def _missing_module(module: str | None) -> SettingsError:
    return SettingsError(f"The local embedder needs the module {module!r}. {install_advice('onnx')}")
