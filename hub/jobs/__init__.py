"""Retraining: data sets from reviews, the queue of jobs, the registry of engines, and drift."""
