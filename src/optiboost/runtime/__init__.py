"""Runtime support: JIT compilation, threads, progress reporting, resource limits and optional imports."""
