"""The SIMT and Tile vector adds: build, launch, compare."""
