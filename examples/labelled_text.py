"""Map sentences by their label. The sentences open the docstrings of six parts of SciPy."""

import importlib
import inspect
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

from gdmaps import GradientLayout, explain, plot

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2, as ONNX

labelled = {}
for topic in ("linalg", "ndimage", "optimize", "signal", "special", "stats"):
    module = importlib.import_module(f"scipy.{topic}")
    for name in module.__all__:
        paragraphs = (inspect.getdoc(getattr(module, name)) or "").split("\n\n")
        if sentence := next((p for p in paragraphs if not p.startswith(f"{name}(")), ""):
            labelled[" ".join(sentence.split())[:200]] = topic

description = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
description.padding = None
tokenizer = description.compile()
network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def vector(sentence: str) -> np.ndarray:
    """The mean of the sentence's token vectors."""
    ids = np.array([tokenizer.encode(sentence).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return network.run(None, inputs)[0][0].mean(axis=0)


X = np.array([vector(sentence) for sentence in labelled])
model = GradientLayout(metric="cosine", random_state=0).fit(X, list(labelled.values()))
print(explain.quality(model))
for sentence in ("Sharpen a blurred photograph.", "Test whether two samples have one mean."):
    print(sentence, "->", model.predict([vector(sentence)])[0])

Path("out").mkdir(exist_ok=True)
plot.embedding(model).figure.savefig("out/labelled_text.png")
explain.report(model, X, names=list(labelled)).save("out/labelled_text.html")
