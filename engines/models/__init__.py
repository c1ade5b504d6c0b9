"""One folder for each kind of model. Only its training code imports torch."""
