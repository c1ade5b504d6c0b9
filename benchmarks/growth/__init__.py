"""Whether any command costs more than its work: python -m benchmarks.growth"""
