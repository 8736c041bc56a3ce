"""Benchmarks on generated inputs. `make bench` runs them all, and `make bench ARGS="stall throughput"` some."""
