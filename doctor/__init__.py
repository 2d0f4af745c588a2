"""Proves that a CUDA stack works, or names the cause and the fix."""

__version__ = "0.1.0"
