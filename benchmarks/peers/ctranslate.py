"""CTranslate2's side of benchmarks/translation.py. It runs in the peers' environment.

ctranslate.py convert MODEL_FOLDER OUTPUT
ctranslate.py time MODEL_FOLDER CONVERTED SETTINGS_JSON < sentences
"""

import json
import sys
import time
from pathlib import Path

sys.modules["torch"] = None  # CTranslate2 would import it for converters that are not used here

import ctranslate2  # noqa: E402
import numpy as np  # noqa: E402
import safetensors.numpy  # noqa: E402
import sentencepiece  # noqa: E402
from ctranslate2 import specs  # noqa: E402


def convert(model: Path, output: Path) -> None:
    config = json.loads((model / "model.json").read_text())["model"]
    weights = safetensors.numpy.load_file(model / "weights.safetensors")
    rotary = {"rotary_dim": 0, "rotary_interleave": False}
    encoder = specs.TransformerEncoderSpec(config["layers"], config["heads"], **rotary)
    decoder = specs.TransformerDecoderSpec(config["decoder_layers"], config["heads"], **rotary)

    def norm(spec: specs.common_spec.LayerNormSpec, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def sublayer(spec: specs.LayerSpec, name: str, first: specs.LayerSpec, last: specs.LayerSpec) -> None:
        norm(spec.layer_norm, f"{name}.norm")
        first.weight, last.weight = weights[f"{name}.input.weight"], weights[f"{name}.output.weight"]

    embeddings = weights["target_embedding.weight"]
    encoder.embeddings[0].weight = decoder.embeddings.weight = decoder.projection.weight = embeddings
    decoder.projection.bias = weights["output_bias"]
    for side, stack in (("encoder", encoder), ("decoder", decoder)):
        stack.scale_embeddings = np.float32(0.16 * config["hidden_size"] ** 0.5)
        norm(stack.layer_norm, f"{side}_norm")
        for depth, layer in enumerate(stack.layer):
            name = f"{side}.{depth}"
            sublayer(layer.self_attention, f"{name}.self_attention", *layer.self_attention.linear)
            sublayer(layer.ffn, f"{name}.feed_forward", layer.ffn.linear_0, layer.ffn.linear_1)
            if stack is decoder:
                queries, keys_and_values, result = layer.attention.linear
                sublayer(layer.attention, f"{name}.source_attention", queries, result)
                keys_and_values.weight = weights[f"{name}.source.weight"]

    spec, tokenizer = specs.TransformerSpec(encoder, decoder), load_tokenizer(model)
    pieces = tokenizer.id_to_piece(list(range(len(tokenizer))))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.unk_token, spec.config.bos_token, spec.config.eos_token = pieces[1:4]
    spec.config.decoder_start_token = spec.config.bos_token
    spec.validate()
    spec.optimize("int8")
    output.mkdir(exist_ok=True)
    spec.save(str(output))


def load_tokenizer(model: Path) -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(str(model / "joint.spm"))


def time_translation(model: Path, converted: Path, settings: dict[str, int], lines: list[str]) -> None:
    """Prints the seconds from text to text, and the translations. A `batch_tokens` of 0 is one at a time."""
    tokenizer, ratio = load_tokenizer(model), json.loads((model / "model.json").read_text())["length_ratio"]
    translator = ctranslate2.Translator(
        str(converted),
        compute_type="int8",
        inter_threads=settings["workers"],
        intra_threads=settings["threads"],
        max_queued_batches=-1,
    )

    def translate(lines: list[str]) -> list[str]:
        sources = tokenizer.encode(lines, out_type=str, num_threads=min(len(lines), settings["workers"]))
        rows, pending = sorted(range(len(lines)), key=lambda row: -len(sources[row])), []
        while len(pending) < len(rows):
            longest = len(sources[rows[len(pending)]])
            batch = rows[len(pending) : len(pending) + max(1, settings["batch_tokens"] // (longest * settings["beam"]))]
            pending += translator.translate_batch(
                [sources[row] for row in batch],
                beam_size=settings["beam"],
                max_decoding_length=round(ratio * longest) + 10,  # the cap that s2s has
                asynchronous=True,
            )
        found = {row: tokenizer.decode(each.result().hypotheses[0]) for row, each in zip(rows, pending, strict=True)}
        return [found[row] for row in range(len(lines))]

    translate(lines[:50])
    began = time.perf_counter()
    translations = translate(lines) if settings["batch_tokens"] else [translate([line])[0] for line in lines]
    print(json.dumps({"seconds": time.perf_counter() - began, "translations": translations}))


if __name__ == "__main__":
    action, model, converted, *settings = sys.argv[1:]
    if action == "convert":
        convert(Path(model), Path(converted))
    else:
        time_translation(Path(model), Path(converted), json.loads(settings[0]), sys.stdin.read().split("\n"))
