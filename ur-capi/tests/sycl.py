"""Usage: sycl.py BACKEND

A short dpnp program, whose steps must all agree with NumPy on SYCL's `opencl` or `level_zero`
backend. It fails unless the library in UR_ADAPTERS_FORCE_LOAD is the only adapter in the process.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import dpctl
import dpctl.program
import dpnp
import numpy

RANDOM = numpy.random.default_rng(1)
# The matrices are too large for a slab, and the vector is cut from one.
A, B = RANDOM.random((2, 600, 600), dtype=numpy.float32)
V = RANDOM.integers(-1000, 1000, 5001, dtype=numpy.int32)

STEPS: dict[str, Callable[[ModuleType], Any]] = {
    "arrays": lambda xp: xp.concatenate([xp.asarray(V), xp.arange(7, dtype="i4"), xp.full(5, 3, dtype="i4")]),
    "add": lambda xp: xp.asarray(A) + xp.asarray(B).T,
    "matmul": lambda xp: xp.asarray(A) @ xp.asarray(B),
    "sum": lambda xp: xp.asarray(V).sum(),
    "sort": lambda xp: xp.sort(xp.asarray(V)),
    "cumsum": lambda xp: xp.cumsum(xp.asarray(V)),
    "fft": lambda xp: xp.fft.fft(xp.asarray(A[:4])),
    # Its range has no items.
    "empty": lambda xp: xp.concatenate([xp.all(xp.empty((0, 3)), axis=1), xp.ones(1, dtype=bool)]).astype("i4"),
    # Its kernel is linked from two images.
    "modf": lambda xp: xp.stack(xp.modf(xp.asarray((A[0] * 8).astype("f2")))),
}


def check_adapters() -> None:
    mapped = {Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
    adapters = {path for path in mapped if path.name.startswith(("libur_loader", "libur_adapter"))}
    assert adapters == {Path(os.environ["UR_ADAPTERS_FORCE_LOAD"]).resolve()}, adapters


def check_native_program() -> None:
    """dpctl has the driver build the SPIR-V, and gives SYCL the native program and kernel."""
    queue = dpctl.SyclQueue()
    code = (Path(__file__).parent / "../../ur-tests/src/kernels/kernels.spv").read_bytes()
    kernel = dpctl.program.create_program_from_spirv(queue, code).get_sycl_kernel("add")
    numbers = dpnp.asarray(V, sycl_queue=queue)
    queue.wait()
    queue.submit(kernel, [numbers.get_array().usm_data, ctypes.c_uint(3), ctypes.c_uint(V.size)], [V.size])
    numpy.testing.assert_array_equal(numbers.asnumpy(), V + 3)


def main(backend: str) -> None:
    devices = dpctl.get_devices()
    assert [device.backend.name for device in devices] == [backend], devices
    for name, step in STEPS.items():
        got, wanted = step(dpnp).asnumpy(), step(numpy)
        if wanted.dtype.kind == "i":
            numpy.testing.assert_array_equal(got, wanted, err_msg=name)
        else:
            numpy.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, err_msg=name)
    check_native_program()
    check_adapters()
    print(f"{', '.join(STEPS)} and a native program agree with NumPy on {devices[0].name}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
