import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import assert_same, scipy_product, with_rows

import acspgemm

lengths = st.sampled_from([0, 0, 1, 1, 2, 3, 4, 5, 8, 9, 13, 24, 25, 32, 33, 48, 49, 70, 130])


@st.composite
def operands(draw):
    inner = draw(st.integers(1, 140))
    width = draw(st.sampled_from([1, 5, 31, 32, 33, 200, 4097, 10**5, 2**24 + 1, 2**30]))
    span = min(draw(st.sampled_from([8, 40, 300, width])), width)
    options = {
        "dtype": draw(st.sampled_from(["f8", "f4", "c16", "i1"])),
        "cancelling": draw(st.booleans()),
        "seed": draw(st.integers(0, 2**16)),
    }
    orders = st.sampled_from(["sorted", "sorted", "shuffled", "repeated"])
    rng = np.random.default_rng(options["seed"])

    def rows(count, most):
        return np.minimum(rng.choice(draw(st.lists(lengths, min_size=1, max_size=4)), count), most)

    a = with_rows(rows(draw(st.integers(1, 40)), inner), inner, order=draw(orders), **options)
    b = with_rows(rows(inner, span), width, span=span, order=draw(orders), **options)
    return a, b, options["cancelling"]


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(operands())
def test_any_product_is_scipys(tiny_device, operands):
    a, b, sums_are_exact = operands
    result = acspgemm.matmul(a, b, device="gpu", exact=not sums_are_exact)
    assert_same(result, scipy_product(a, b))


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(operands())
def test_any_product_is_scipys_with_the_shipped_tuning(device, operands):
    a, b, _ = operands
    assert_same(acspgemm.matmul(a, b, device="gpu"), scipy_product(a, b))


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(operands())
def test_any_product_is_scipys_on_the_cpu(operands):
    a, b, _ = operands
    assert_same(acspgemm.matmul(a, b, device="cpu"), scipy_product(a, b))
