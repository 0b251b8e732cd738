"""Random text generation from a context-free grammar of templates.

A grammar file maps each rule name to its templates. In a template, `(a|b|)` is a choice, `<rule>` is a nonterminal and
`{field}` is a value from the caller. The templates of `rule@tag` are added to those of `rule` when the caller passes
that tag.
"""

import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trippy_dst.core.files import read_json

type Choice = list[list[str | Choice]]

_TOKEN = re.compile(r"[()|]|<[^>]+>|\{[^}]+\}|[^()|<{]+")


class Grammar:
    """The parsed form of `templates_by_rule`, which maps each rule name to its templates."""

    def __init__(self, templates_by_rule: dict[str, list[str]]) -> None:
        self._rules = {
            rule: _parse_choice(iter(_TOKEN.findall("|".join(templates))))
            for rule, templates in templates_by_rule.items()
        }

    @classmethod
    def load(cls, paths: Iterable[Path]) -> Grammar:
        """Load the JSON files in `paths`, concatenating the templates of a repeated rule in sorted path order."""
        templates_by_rule: dict[str, list[str]] = {}
        for path in sorted(paths):
            for rule, templates in read_json(path).items():
                templates_by_rule.setdefault(rule, []).extend(templates)
        return cls(templates_by_rule)

    def has_rule(self, rule: str, tag: str = "") -> bool:
        """Return whether `rule` has templates, either untagged or for `tag`."""
        return rule in self._rules or f"{rule}@{tag}" in self._rules

    def expand(self, rule: str, rng: random.Random, tag: str = "", **fields: str) -> str:
        """Return a random expansion of `rule`, with whitespace collapsed.

        Args:
            rule: The start symbol. An undefined rule raises KeyError.
            rng: The source of randomness.
            tag: Enables the `rule@tag` templates of every rule.
            **fields: The values of `{field}` placeholders, inserted verbatim.
        """

        def expand_choice(choice: Choice) -> str:
            return "".join(
                expand_choice(part) if isinstance(part, list) else expand_token(part) for part in rng.choice(choice)
            )

        def expand_token(token: str) -> str:
            if token[0] == "<":
                name = token[1:-1]
                if not self.has_rule(name, tag):
                    raise KeyError(f"grammar has no rule {name!r} for tag {tag!r}")
                return expand_choice(self._rules.get(name, []) + self._rules.get(f"{name}@{tag}", []))
            return fields[token[1:-1]] if token[0] == "{" else token

        return " ".join(expand_token(f"<{rule}>").split())


def _parse_choice(tokens: Iterator[str]) -> Choice:
    choice: Choice = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            choice.append([])
        else:
            choice[-1].append(_parse_choice(tokens) if token == "(" else token)
    return choice
