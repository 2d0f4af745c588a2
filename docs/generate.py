"""Writes the two files that come from the code: the reference of codes, and the JSON Schema."""

import json
from dataclasses import MISSING, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from cudadoctor.facts import Facts
from cudadoctor.fleet import Fleet
from cudadoctor.registry import explanations
from cudadoctor.report import SCHEMA_VERSION, Report
from cudadoctor.serial import saved_fields
from cudadoctor.wheel_rules.case import WheelFacts

ROOT = Path(__file__).parents[1]
SCALARS = {str: "string", int: "integer", bool: "boolean", NoneType: "null"}
FACTS = {
    Facts: ["check"],
    WheelFacts: ["wheel check", "wheel lint", "wheel pick"],
    Fleet: ["fleet"],
}
ALWAYS = {
    "Report": ["schema_version", "command", "passed", "profiles", "findings", "facts"],
    "Finding": ["code", "status", "summary", "evidence", "fix", "fix_verified"],
}


def describe(kind, definitions):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return {"anyOf": [describe(argument, definitions) for argument in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": describe(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": describe(arguments[1], definitions)}
    if not is_dataclass(kind):
        return {"type": "object" if isinstance(kind, TypeVar) else SCALARS[kind]}
    hints, fields = get_type_hints(kind), saved_fields(kind)
    needed = [f.name for f in fields if f.default is MISSING and f.default_factory is MISSING]
    definitions[kind.__name__] = {
        "type": "object",
        "required": ALWAYS.get(kind.__name__, needed),
        "properties": {field.name: describe(hints[field.name], definitions) for field in fields},
    }
    return {"$ref": f"#/$defs/{kind.__name__}"}


def schema():
    definitions = {}
    describe(Report, definitions)
    report = definitions.pop("Report")
    report["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    by_command = [
        {
            "if": {"properties": {"command": {"enum": commands}}},
            "then": {"properties": {"facts": describe(kind, definitions)}},
        }
        for kind, commands in FACTS.items()
    ]
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A cudadoctor report. Later releases may add keys.",
    }
    return json.dumps(head | report | {"allOf": by_command, "$defs": definitions}, indent=1) + "\n"


def codes():
    lines = [
        "# Finding codes",
        "",
        "`cudadoctor explain CODE` prints the same text. `nox -s docs` writes this page.",
    ]
    family = None
    for code, (meaning, advice) in explanations().items():
        if family != (family := code.partition(".")[0]):
            lines += ["", f"## {family}", "", "| Code | Meaning | What to do |", "|---|---|---|"]
        lines.append(f"| `{code}` | {meaning} | {advice} |".replace("-*", "-\\*"))
    return "\n".join(lines) + "\n"


GENERATED = {"doctor/report.schema.json": schema, "docs/codes.md": codes}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        (ROOT / name).write_text(make())
