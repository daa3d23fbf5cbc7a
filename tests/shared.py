"""The outside data that some tests read. It lives beside the checkout, never in it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("CTXMETER_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"

needs_vocabulary = pytest.mark.skipif(not (SHARED / "tiktoken").is_dir(), reason="needs exact token counts")
needs_shared = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"the corpus is not at {CORPUS}")
