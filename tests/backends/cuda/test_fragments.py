"""The emulator's tensor cores lay their fragments out as NVIDIA's CuTe library says.

The emulator follows the PTX ISA. These shapes and strides are those of CuTe's MMA_Traits for
SM75_8x8x16_S32S8S8S32_TN and SM80_16x8x32_S32S8S8S32_TN, which is an independent description.
"""

import numpy as np
import pytest

from gpuclust.backends.cuda.sources import source

pytestmark = pytest.mark.emulated

# For A, B and C: the rows of the matrix, then the shape and strides from (lane, value) to an entry.
LAYOUTS = {
    "mma_m8n8k16(c[0], c[1], a[0], b[0])": [
        (8, (4, 8, 4), (32, 1, 8)),
        (8, (4, 8, 4), (32, 1, 8)),
        (8, (4, 8, 2), (16, 1, 8)),
    ],
    "mma_m16n8k32(c, a[0], a[1], a[2], a[3], b[0], b[1])": [
        (16, (4, 8, 4, 2, 2), (64, 1, 16, 8, 256)),
        (8, (4, 8, 4, 2), (32, 1, 8, 128)),
        (16, (4, 8, 2, 2), (32, 1, 16, 8)),
    ],
}


def fragments(matrix, shape, strides):
    """Each lane's values. CuTe counts everything with the first index running fastest."""
    entries = np.dot(strides, np.unravel_index(np.arange(matrix.size), shape, order="F"))
    return np.ascontiguousarray(matrix.ravel("F")[entries].reshape(-1, 32).T)


@pytest.mark.parametrize("call", LAYOUTS)
def test_a_product(emulation, random, call):
    import cupy

    A, B = (
        random.integers(-128, 128, (rows, np.prod(shape) // rows), np.int8)
        for rows, shape, _ in LAYOUTS[call][:2]
    )
    a, b, expected = (
        fragments(matrix, *layout[1:])
        for matrix, layout in zip((A, B, A.astype(np.int32) @ B.T), LAYOUTS[call], strict=True)
    )
    code = f"""__global__ void probe(const int* a, const int* b, int* out) {{
      a += threadIdx.x * {a.shape[1] // 4};
      b += threadIdx.x * {b.shape[1] // 4};
      int c[4] = {{}};
      {call};
      for (int at = 0; at < 4; ++at) out[4 * threadIdx.x + at] = c[at];
    }}"""
    module = cupy.RawModule(code=source("common.cuh") + code, name_expressions=["probe"])
    out, words = cupy.empty((32, 4), np.int32), (cupy.asarray(v.view(np.int32)) for v in (a, b))
    module.get_function("probe")((1,), (32,), (*words, out))
    np.testing.assert_array_equal(cupy.asnumpy(out)[:, : expected.shape[1]], expected)
