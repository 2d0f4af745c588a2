"""The exceptions that cudadoctor raises on purpose."""


class InputError(ValueError):
    """A file, value or option that cannot be used. The message names the cause; the CLI exits 2."""
