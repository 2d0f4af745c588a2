"""Reads the files that users hand us: saved reports, policies, requirements."""

import json
import os
from typing import Any

from cudadoctor.facts import Facts
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.report import SCHEMA_VERSION
from cudadoctor.serial import ShapeError, from_json

FilePath = str | os.PathLike[str]
_LIMIT = 32 << 20


def read_bytes(path: FilePath) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(_LIMIT + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _LIMIT:
        raise InputError(f"{path} is larger than the limit of 32 MiB")
    return data


def read_document(path: FilePath) -> dict[str, Any]:
    hint = "save one with `cudadoctor check --format json -o FILE`"
    if not (data := read_bytes(path)).strip():
        raise InputError(f"{path} is empty; {hint}")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON report ({error}); {hint}") from None
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(
            f"{path} is not a cudadoctor report: it has no schema_version such as 1; {hint}"
        )
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this cudadoctor reads up to "
            f"{SCHEMA_VERSION}; upgrade cudadoctor"
        )
    if (command := document.get("command", "check")) != "check":
        raise InputError(f"{path} is a report of `{command}`, not of a machine; {hint}")
    return dict(document)


def facts_of(document: dict[str, Any], name: FilePath) -> Facts:
    try:
        return from_json(Facts, document.get("facts"))
    except ShapeError as error:
        error.where.append("facts")
        raise InputError(f"{name} is damaged: {error}") from None


def read_facts(path: FilePath) -> Facts:
    return facts_of(read_document(path), path)
