"""The JIT decorators, SIMD, reductions and the thread pool. Callers validate and allocate."""
