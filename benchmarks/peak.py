"""The machine's best rate at matrix products, and the work in a token of the benchmarks' Transformer."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import torch
from harness import TRANSFORMER, VOCABULARY

from s2s_cli.cores import allowed_cores

ROWS, WIDTH = 512, 1024


def operations(source_tokens: float, target_tokens: float) -> float:
    """In the products with weights of one forward pass. Training takes three times as many, without Muon's."""
    width, inner = TRANSFORMER["model.hidden_size"], TRANSFORMER["model.feed_forward_size"]
    encoders, decoders = TRANSFORMER["model.layers"], TRANSFORMER["model.decoder_layers"]
    source = encoders * (4 * width + 2 * inner) + decoders * 2 * width
    target = decoders * (6 * width + 2 * inner) + VOCABULARY
    return 2 * width * (source * source_tokens + target * target_tokens)


def bf16_peak() -> float:
    x, weight = torch.randn(ROWS, WIDTH).bfloat16(), torch.randn(WIDTH, WIDTH).bfloat16()
    return _best_rate(lambda: x @ weight)


def int8_peak() -> float:
    text = '<ir_version: 10, opset_import: ["": 23]> g (uint8[] x) => (int32[] y) { y = MatMulInteger (x, w) }'
    model, options = onnx.parser.parse_model(text), onnxruntime.SessionOptions()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((WIDTH, WIDTH), np.int8), "w"))
    options.intra_op_num_threads = 1
    session, x = onnxruntime.InferenceSession(model.SerializeToString(), options), np.ones((ROWS, WIDTH), np.uint8)
    return _best_rate(lambda: session.run(None, {"x": x}))


def _best_rate(product: Callable[[], object], repeats: int = 50) -> float:
    """Operations a second, with one product at a time on each core."""
    rates, cores = [], allowed_cores()
    with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for _ in range(8):
            began = time.perf_counter()
            for _ in pool.map(lambda _: product(), range(cores * repeats)):
                pass
            rates.append(cores * repeats * 2 * ROWS * WIDTH**2 / (time.perf_counter() - began))
    return max(rates)
