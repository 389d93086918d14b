"""The product x Wᵀ in each precision, as ONNX functions. They are all that the graphs of two precisions differ in.

Whatever depends on W alone is computed once, when ONNX Runtime loads a graph. In int8, a row of x is never rounded
according to the other rows, so that a sentence's translation does not depend on its batch.
"""

DOMAIN = "s2s"
WIDEST_NORMALIZED = 256  # beyond it, the step of OfNormalized would be too coarse

FP32 = [
    "OfAny (x, weight) => (y) { transposed = Transpose (weight)  y = MatMul (x, transposed) }",
    "OfRectified (x, weight) => (y) { rectified = Relu (x)  y = s2s.OfAny (rectified, weight) }",
    "OfNormalized (x, weight, bias) => (y) { product = s2s.OfAny (x, weight)  y = Add (product, bias) }",
]

INT8 = [
    # Weights get only 7 bits: a processor without VNNI adds pairs of products in 16 bits, and would saturate.
    """Rounded (weight) => (integers, steps) {
        last = Constant <value_ints = [-1]> ()
        levels = Constant <value_float = 63.0> ()
        sizes = Abs (weight)
        peaks = ReduceMax <keepdims = 0> (sizes, last)
        steps = Div (peaks, levels)
        rows = QuantizeLinear <axis = 0, output_dtype = 3> (weight, steps)
        integers = Transpose (rows)
    }""",
    # Each row is divided by its own peak.
    """OfAny (x, weight) => (y) {
        last = Constant <value_ints = [-1]> ()
        step = Constant <value_float = 0.007874016> ()
        zero = Constant <value = uint8 {128}> ()
        weight_integers, weight_steps = s2s.Rounded (weight)
        sizes = Abs (x)
        peaks = ReduceMax (sizes, last)
        scaled = Div (x, peaks)
        integers = QuantizeLinear (scaled, step, zero)
        product = com.microsoft.MatMulIntegerToFloat (integers, weight_integers, step, weight_steps, zero)
        y = Mul (product, peaks)
    }""",
    # Likewise, but rounding to unsigned bytes is itself the ReLU.
    """OfRectified (x, weight) => (y) {
        last = Constant <value_ints = [-1]> ()
        step = Constant <value_float = 0.003921569> ()
        tiny = Constant <value_float = 1e-20> ()
        one = Constant <value_float = 1.0> ()
        weight_integers, weight_steps = s2s.Rounded (weight)
        peaks = ReduceMax (x, last)
        signed_steps = Mul (peaks, step)
        steps = Clip (signed_steps, tiny)
        integers = QuantizeLinear <axis = -1, block_size = 1048576> (x, steps)
        product = com.microsoft.MatMulIntegerToFloat (integers, weight_integers, one, weight_steps)
        y = Mul (product, steps)
    }""",
    # No element of a normalised row exceeds the root of its width. So one step serves all rows, which spares the
    # search for peaks and a second pass over the wide result.
    """OfNormalized (x, weight, bias) => (y) {
        levels = Constant <value_float = 127.0> ()
        zero = Constant <value = uint8 {128}> ()
        weight_integers, weight_steps = s2s.Rounded (weight)
        width = Shape <start = 1> (weight)
        float_width = Cast <to = 1> (width)
        peak = Sqrt (float_width)
        step = Div (peak, levels)
        integers = QuantizeLinear (x, step, zero)
        y = com.microsoft.MatMulIntegerToFloat (integers, weight_integers, step, weight_steps, zero, "", bias)
    }""",
]

PRODUCTS = {"int8": INT8, "fp32": FP32}
