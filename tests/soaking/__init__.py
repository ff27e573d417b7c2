"""The soak: many launches at once, with random kills. tests/soak runs it at length."""
