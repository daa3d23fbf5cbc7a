"""The small embedding model that scores sentences. It needs the `prose` extra and one download."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ctxmeter.compressors.prose import Scorer
from ctxmeter.errors import CtxmeterError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model.onnx", "tokenizer.json")
SENTENCE_CHARS = 500  # of a longer one, only the opening is scored
BATCH = 32


class SentenceModel:
    def __init__(self, weights: str, vocabulary: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(vocabulary).compile()

    def score(self, task: str, sentences: Sequence[str]) -> list[float]:
        texts = [text[:SENTENCE_CHARS].encode(errors="replace").decode() for text in (task, *sentences)]
        by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        vectors: dict[int, Any] = {}
        for start in range(0, len(texts), BATCH):
            batch = by_length[start : start + BATCH]
            vectors.update(zip(batch, self._embed([texts[index] for index in batch]), strict=True))
        return [round(float(vectors[0] @ vectors[index]), 4) for index in range(1, len(texts))]

    def _embed(self, texts: list[str]) -> Any:
        import numpy as np

        encoded = [list(self._tokenizer.encode(text, padding=None).ids) for text in texts]
        width = max(map(len, encoded))
        ids = np.array([tokens + [0] * (width - len(tokens)) for tokens in encoded], dtype=np.int64)
        mask = (ids > 0).astype(np.int64)
        states = self._session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = (states * mask[:, :, None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def scorer() -> Scorer:
    """For a caller that may wait for the first download."""
    try:
        return _load(download=False).score
    except CtxmeterError:
        if os.environ.get("CTXMETER_OFFLINE") == "1":
            raise
    return _load(download=True).score


def scorer_if_ready() -> Scorer | None:
    """For the path of a request: None until the model is on disk, which the first call starts to bring about."""
    try:
        return _load(download=False).score
    except CtxmeterError:
        _download_in_background()
        return None


@cache
def _download_in_background() -> None:
    def download() -> None:
        with suppress(CtxmeterError):
            scorer()

    threading.Thread(target=download, name="ctxmeter-prose-model", daemon=True).start()


@cache
def _load(*, download: bool) -> SentenceModel:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from huggingface_hub import hf_hub_download

        return SentenceModel(*(hf_hub_download(REPOSITORY, name, local_files_only=not download) for name in FILES))
    except ImportError as error:
        raise CtxmeterError(
            'Compressing prose needs the `prose` extra: in a clone of ctxmeter, run pip install ".[prose]".'
        ) from error
    except OSError as error:
        raise CtxmeterError(f"The prose model {REPOSITORY} is not on disk and could not be downloaded.") from error
