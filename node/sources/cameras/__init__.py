"""Live cameras. Each gives captures, or says that it is lost and why. None knows where the cloth is."""
