"""The fabric paper: an autoencoder screens each frame, and YOLOv5n sees those that it flags."""
