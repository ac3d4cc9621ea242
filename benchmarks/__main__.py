"""Time every library call and every command."""

from benchmarks import calls, commands, extras, files

for benchmark in (calls, extras, files, commands):
    benchmark.main()
