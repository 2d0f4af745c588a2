"""Keeps credentials out of every output, and the user's name and home out of shared ones."""

import os
import pwd
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from cudadoctor.serial import map_text

T = TypeVar("T")

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(?<![A-Z])(KEY|APIKEY|AUTH|PAT)(?![A-Z])")
_SETTINGS = ("_MODE", "_TYPE", "_METHOD", "_NAME")  # AUTH_MODE=disabled is no secret
_URL_SECRET = re.compile(
    r"(?<=://)[^/\s]{1,2000}(?=@)|(?<=[?&])((?:token|key|sig|signature|password)=)[^&\s]+", re.I
)
_PATH = re.compile(r"(?<![\w~.<>-])/[^\s:;,'\"]*")
# Folders that are named after products; the user on a Jetson is called nvidia.
_NOT_PERSONAL = re.compile(r"/(usr|lib\w*|dev|proc|sys|etc|opt/nvidia|opt/cuda)[/-]")


def secret_filter() -> Callable[[str], str]:
    """Tools may echo an index URL or a variable into the errors that we quote."""
    secrets = [
        value
        for name, value in os.environ.items()
        if len(value) >= 8
        and _SECRET_NAME.search(name.upper())
        and not (os.path.isabs(value) or name.endswith(_SETTINGS))
    ]

    def scrub(text: str) -> str:
        for secret in secrets:
            if secret in text:  # a password that is a plain word must not eat into a code
                edge = r"(?<![\w.-]){}(?![\w-]|\.\w)" if secret.isalpha() else "{}"
                text = re.sub(edge.format(re.escape(secret)), "****", text)
        return _URL_SECRET.sub(r"\1****", text) if "://" in text else text

    return scrub


def _identity() -> tuple[set[str], set[str]]:
    homes, names = {os.environ.get("HOME", "")}, {os.environ.get("USER", "")}
    with suppress(KeyError):
        account = pwd.getpwuid(os.getuid())
        homes.add(account.pw_dir)
        names.add(account.pw_name)
    homes |= {os.path.realpath(home) for home in homes if home}
    return {home.rstrip("/") for home in homes if home.startswith("/")} - {""}, names - {""}


def _any_of(words: set[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


def for_sharing(value: T) -> T:
    homes, names = _identity()
    home = re.compile(rf"(?:(?<![\w~./-])|(?<=-[IL]))(?:{_any_of(homes)})(?![\w-]|\.\w)")
    # `root` is also a word, so it counts only as a whole folder name.
    whole = "|(?<=/)root(?![^/])" if "root" in names else ""
    name = re.compile(rf"(?<![^\W_])(?:{_any_of(names - {'root'})})(?![^\W_]){whole}")
    scrub = secret_filter()

    def anonymous(path: re.Match[str]) -> str:
        if _NOT_PERSONAL.match(path[0]):
            return path[0]
        personal, marker, installed = path[0].partition("site-packages/")
        return name.sub("$USER", personal) + marker + installed

    def clean(text: str) -> str:
        text = scrub(text.encode("utf-8", "backslashreplace").decode())
        if "/" not in text:
            return text
        return _PATH.sub(anonymous, home.sub("\0", text.replace("\0", ""))).replace("\0", "~")

    return map_text(value, clean)
