"""Builds what the tests stand on: real environments from real wheels, and a simulated machine."""
