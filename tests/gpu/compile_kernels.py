"""Compile the planner's kernels to PTX for an H100, with NVIDIA's compiler but no GPU or driver."""

from types import SimpleNamespace

from numba import float32, float64, int32, int64
from numba.cuda import codegen, dispatcher
from numba.types import UniTuple

from navol.planner.cuda_fields import descend_kernel, judge_kernel, slowness_kernel
from navol.planner.cuda_grids import solve_kernel

dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
codegen.CUDACodeLibrary._ensure_cc = lambda library, cc: (9, 0)
arena, rows, table = float32[::1], float64[:, ::1], float64[:, :, ::1]
SIGNATURES = {
    solve_kernel: (arena, rows, rows, int64[::1], arena, int32[:, ::1]),
    slowness_kernel: (arena, table, float64, float64[::1]),
    descend_kernel: (arena, table, float64, rows, rows, float64, table, rows),
    judge_kernel: (arena, table, UniTuple(float64, 3), rows, float64[:, :, :, ::1], table),
}
for kernel, signature in SIGNATURES.items():
    print(kernel.py_func.__name__, len(dispatcher._Kernel(kernel.py_func, signature).library.get_asm_str()))
