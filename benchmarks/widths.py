"""The vector widths that this machine can run."""

import numpy as np

from facebench_methods.loops import processor


def runnable_widths() -> dict[str, dict[str, str]]:
    """Name the widths that can run here, widest first, with the variables that select each."""
    own = processor.current()
    if not own.triple.startswith("x86"):
        return {"NEON" if own.triple.startswith(("aarch64", "arm64")) else own.name: {}}
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    widths = {}
    for size, name, cpu, features, blas, beyond in (
        (64, "AVX-512", "", "", "", []),
        (32, "AVX2", "haswell", "+avx,+avx2,+fma", "Haswell", ["512", "V4"]),
        (16, "SSE2", "generic", "", "Nehalem", found),
    ):
        if size == own.register_bytes:
            widths[name] = {}
        elif size < own.register_bytes:
            wider = (extension for extension in found if any(part in extension for part in beyond))
            widths[name] = {
                "NUMBA_CPU_NAME": cpu,
                "NUMBA_CPU_FEATURES": features,
                "OPENBLAS_CORETYPE": blas,
                "NPY_DISABLE_CPU_FEATURES": " ".join(wider),
            }
    return widths
