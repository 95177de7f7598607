"""The real all-MiniLM-L6-v2, fetched once into Hugging Face's cache, as a user's first run would."""

import subprocess
import sys

from ekg.embeddings.onnx import OnnxEmbedder
from tests import ROOT

from .process import ServerMissing

_FETCH = "from ekg.embeddings.onnx import OnnxEmbedder, download; download(OnnxEmbedder.default_model)"


class MiniLm:
    """It is fetched by another process, since the tests' own may reach only this machine."""

    def __init__(self):
        if _is_cached():
            return
        root = ROOT
        done = subprocess.run([sys.executable, "-c", _FETCH], cwd=root, capture_output=True, text=True)
        if done.returncode:
            raise ServerMissing(f"The model cannot be had. Run: pip install '.[onnx]'\n{done.stderr[-500:]}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def _is_cached():
    try:
        from huggingface_hub import try_to_load_from_cache
    except ImportError:
        return False
    return all(try_to_load_from_cache(OnnxEmbedder.default_model, f) for f in ("tokenizer.json", "onnx/model.onnx"))
