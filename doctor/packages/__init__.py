"""The installed packages of a target, read without importing them."""
