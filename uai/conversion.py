"""Converts a Hugging Face model to ONNX, once.

Run as a process of its own, so that the app never holds torch for the sake of its detectors.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from onnxruntime.quantization import quantize_dynamic
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from uai import deberta


class _Embedding(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, source: str) -> None:
        super().__init__()
        self.model = SentenceTransformer(source, device="cpu", model_kwargs={"attn_implementation": "eager"})
        self.tokenizer = self.model.tokenizer

    def forward(self, ids: Any, segments: Any) -> Any:
        features = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        return self.model(features)["sentence_embedding"]


class _Entailment(torch.nn.Module):  # type: ignore[misc]
    """Gives the log-odds of entailment, and the model's own view of every token."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.model = (
            AutoModelForSequenceClassification.from_pretrained(source, attn_implementation="eager")
            .float()
            .eval()
        )
        self.quick = deberta.ShortTextDeberta(self.model) if deberta.supports(self.model.config) else None
        self.tokenizer = AutoTokenizer.from_pretrained(source)
        labels = [label.lower() for _, label in sorted(self.model.config.id2label.items())]
        if "entailment" not in labels:
            sys.exit(f"it is not an entailment model: its labels are {', '.join(labels)}")
        self.yes = labels.index("entailment")
        self.others = [index for index in range(len(labels)) if index != self.yes]

    def forward(self, ids: Any, segments: Any) -> Any:
        extra = {"token_type_ids": segments} if getattr(self.model.config, "type_vocab_size", 0) > 1 else {}
        if self.quick:
            logits, states = self.quick(ids)
        else:
            output = self.model(input_ids=ids, output_hidden_states=True, **extra)
            logits, states = output.logits, output.hidden_states
        odds = logits[:, self.yes] - logits[:, self.others].logsumexp(dim=1)
        # The upper layers hold stance and feeling; the lower ones hold little but the words.
        depth = len(states) - 1
        return odds, torch.cat([states[round(depth * share)] for share in (2 / 3, 5 / 6, 1)])


def convert(task: str, source: str, precision: str, folder: Path) -> None:
    module = (_Embedding if task == "embedding" else _Entailment)(source).float().eval()
    module.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    ids = torch.tensor([module.tokenizer("An example to trace the model with.")["input_ids"]])
    traced, model = folder / "traced.onnx", folder / "model.onnx"
    torch.onnx.export(
        module,
        (ids, torch.zeros_like(ids)),
        str(traced),
        input_names=["ids", "segments"],
        dynamic_axes={"ids": {1: "tokens"}, "segments": {1: "tokens"}},
        opset_version=17,
        dynamo=False,
    )
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(model)
    InferenceSession(str(traced), options)
    if precision == "int8":
        quantize_dynamic(
            model,
            model,
            per_channel=True,
            reduce_range=True,
            op_types_to_quantize=["MatMul"],
            extra_options={"DefaultTensorType": 1},
        )
    traced.unlink()
    (folder / "manifest.json").write_text(
        json.dumps({"source": source, "revision": _revision(source, model)})
    )


def _revision(source: str, model: Path) -> str:
    """The Hub commit that was downloaded or, for a folder, a digest of the converted model."""
    cached = None if Path(source).is_dir() else try_to_load_from_cache(source, "config.json")
    if isinstance(cached, str):
        return Path(cached).parent.name
    with model.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()[:16]


if __name__ == "__main__":
    try:
        convert(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
    except Exception as error:  # The parent shows the last line, so make it the informative one.
        sys.exit((str(error).strip() or type(error).__name__).splitlines()[0])
