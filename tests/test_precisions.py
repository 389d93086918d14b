"""The products of the ONNX graphs, in each precision, against NumPy's."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.decoding.export import in_precision

CALLS = {
    "OfAny": ("x, weight", lambda x, weight, bias: x @ weight.T),
    "OfRectified": ("x, weight", lambda x, weight, bias: x.clip(0) @ weight.T),
    "OfNormalized": ("x, weight, bias", lambda x, weight, bias: x @ weight.T + bias),
}


def run(precision, node, x, **weights):
    graph = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> g (float[] x) => (float[] y) {{{node}}}')
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return onnxruntime.InferenceSession(in_precision(graph, precision, "")).run(None, {"x": x})[0]


@pytest.mark.parametrize("function", CALLS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int8", 0.1)])
@given(width=st.integers(2, 256), seed=st.integers(0, 1000))
def test_a_product_is_right_for_any_row_and_ignores_the_other_rows(function, precision, tolerance, width, seed):
    random = np.random.default_rng(seed)
    x, weight, bias = (random.standard_normal(shape, np.float32) for shape in ((7, 1, width), (40, width), 40))
    x[0], x[1], x[2], x[3, 0, 0], weight[0] = 0, -abs(x[1]), x[2] * 1e-6, 1e4, 0
    if function == "OfNormalized":
        x = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
    arguments, product = CALLS[function]

    def ours(x):
        return run(precision, f"y = s2s.{function} ({arguments})", x, weight=weight, bias=bias)

    actual, sizes = ours(x), np.linalg.norm(x, axis=2) + (function == "OfNormalized")
    assert (np.sqrt(np.square(actual - product(x, weight, bias)).mean(2)) <= tolerance * sizes).all()
    if precision == "int8":
        assert np.array_equal(ours(x[5:6]), actual[5:6])


def test_two_products_fit_the_16_bits_in_which_a_processor_without_vnni_adds_them():
    weight = np.random.default_rng(0).standard_normal((50, 8), np.float32)
    integers = run("int8", "integers, steps = s2s.Rounded (x)  y = Cast <to = 1> (integers)", weight)
    assert 2**14 < 2 * 255 * abs(integers).max() < 2**15
