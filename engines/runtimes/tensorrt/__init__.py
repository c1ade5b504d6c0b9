"""TensorRT, run by a child process. `device.py` is the way in."""
