"""Benchmarks. tests/bench runs them; they print figures and judge nothing."""
