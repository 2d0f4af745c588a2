"""Every finding code, with its explanation and the rule that raises it."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from cudadoctor.findings import Finding

C = TypeVar("C")
Findings = Iterator[Finding]


class Explanation(NamedTuple):
    meaning: str
    advice: str


_EXPLANATIONS: dict[str, str] = {}


def register(code: str, text: str) -> str:
    """`text` says what the code means and, in a second paragraph, what to do. Where two rules
    raise one code, one of them has the text."""
    _EXPLANATIONS[code] = text or _EXPLANATIONS.get(code, "")
    return code


def explanations() -> dict[str, Explanation]:
    for module in ("cudadoctor.judge", "cudadoctor.wheel_rules", "cudadoctor.fleet"):
        __import__(module)
    parts = {code: inspect.cleandoc(text).partition("\n\n") for code, text in _EXPLANATIONS.items()}
    return {
        code: Explanation(" ".join(meaning.split()), " ".join(advice.split()))
        for code, (meaning, _, advice) in sorted(parts.items())
    }


class Rules(Generic[C]):
    """Rules over one kind of case. They run in the order in which they were registered."""

    def __init__(self) -> None:
        self._rules: list[tuple[str, set[str], Callable[[C], Iterable[Finding]]]] = []

    def __call__(
        self, code: str, *topics: str
    ) -> Callable[[Callable[[C], Findings]], Callable[[C], Findings]]:
        def add(rule: Callable[[C], Findings]) -> Callable[[C], Findings]:
            self._rules.append((register(code, rule.__doc__ or ""), set(topics), rule))
            return rule

        return add

    def run(self, case: C, *topics: str) -> Findings:
        for code, wanted, rule in self._rules:
            if not wanted.isdisjoint(topics):
                yield from (replace(found, code=code) for found in rule(case))
