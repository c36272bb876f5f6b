"""One module for each command of `garden-gym`."""
