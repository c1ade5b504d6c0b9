"""From pixels to sightings, with no sockets."""
