"""Starting rolls and clearing stops at the machine itself, whether or not the hub is there."""
