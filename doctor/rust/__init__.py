"""The CUDA toolchains for Rust."""
