"""How fast the console is with a full store: python -m benchmarks.console"""
