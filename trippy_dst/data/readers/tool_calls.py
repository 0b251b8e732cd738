"""Seal-Tools and LUCID: generated requests that are labelled with tool calls. Each tool is a domain."""

import ast
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import BeliefState, Dialogue, Turn
from trippy_dst.core.json_fields import format_label
from trippy_dst.core.schema import Schema, Slot, format_title, to_snake_case
from trippy_dst.data.archives import (
    JSON_SUFFIXES,
    list_files,
    load_json,
    load_json_lines,
    report_format_errors,
    require_file,
)
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.schema_merging import SchemaCache

_KINDS_BY_TYPE: dict[str, Any] = {"bool": "boolean", "int": "number", "float": "number"}
_MAX_SLOTS_WITH_RESPONSES = 4
"""A tool's responses become requestable slots until it has this many slots."""
_EXAMPLES_PATTERN = re.compile(r"\s*\(?e\.g\..*")
_END_COMMAND_PATTERN = re.compile(r"\s*end conversation\.?", re.IGNORECASE)


def _make_slot_key(tool_name: str, parameter_name: str) -> str:
    return f"{to_snake_case(tool_name)}-{parameter_name.lower()}"


def _make_slots(tool_name: str, parameters: dict[str, Any]) -> tuple[Slot, ...]:
    slots = {}
    for name, parameter in parameters.items():
        key, kind = _make_slot_key(tool_name, name), _KINDS_BY_TYPE.get(parameter["type"], "text")
        values = ("yes", "no") if kind == "boolean" else ()
        description = parameter.get("description", "")
        slots[key] = Slot(key, kind, values, title=format_title(tool_name, name), description=description)
    return tuple(slots.values())


def _make_tool_schema(
    tool_name: str, description: str, slots: tuple[Slot, ...], requestable: tuple[Slot, ...] = ()
) -> Schema:
    intent = to_snake_case(tool_name)
    return Schema(slots, (), (intent,), requestable, {intent: description})


def read_seal_tools(directory: Path) -> Corpus:
    """Read Seal-Tools' train split in `directory` as dialogues of one turn.

    The descriptions lack their `e.g.` examples, which the corpus's one schema variant has.
    """
    tools_path, requests_path = require_file(directory / "tool.jsonl"), require_file(directory / "train.jsonl")
    schemas: dict[str, Schema] = {}
    slots_with_examples: dict[str, Slot] = {}
    with report_format_errors("Seal-Tools' format", tools_path):
        for tool in load_json_lines(tools_path):
            name = tool["api_name"]
            slots = _make_slots(name, tool["parameters"])
            slots_with_examples |= {slot.key: slot for slot in slots}
            responses = [slot for slot in _make_slots(name, tool["responses"]) if slot.key not in slots_with_examples]
            responses = responses[: max(_MAX_SLOTS_WITH_RESPONSES - len(slots), 0)]
            schemas[name] = _make_tool_schema(
                name,
                tool["api_description"],
                tuple(replace(slot, description=_EXAMPLES_PATTERN.sub("", slot.description)) for slot in slots),
                tuple(replace(slot, kind="text", values=()) for slot in responses),
            )
    cache, dialogues = SchemaCache(schemas), []
    with report_format_errors("Seal-Tools' format", requests_path):
        for record in load_json_lines(requests_path):
            names = [call["api"] for call in record["calling"]]
            # A state cannot represent two calls of one tool.
            if len(set(map(to_snake_case, names))) == len(names) and schemas.keys() >= set(names):
                schema = cache.get_schema(names)
                turn = Turn(record["query"], state=_parse_calls(record["calling"], schema))
                dialogues.append(Dialogue(record["id"], (turn,), schema))
    variant = Schema(tuple(slots_with_examples.values()))
    return Corpus(str(directory), Schema(()), {"train": dialogues}, schema_variants=(variant,))


def _parse_calls(calls: list[dict[str, Any]], schema: Schema) -> BeliefState:
    state = {}
    for call in calls:
        for name, value in call["parameters"].items():
            key, label = _make_slot_key(call["api"], name), format_label(value)
            # `API_call_0` is the output of an earlier call, and not a value that the user gives.
            if key in schema.slot_indices and label and not label.startswith("api_call"):
                # The request may write the float 2.0 as `2` or as `2.0`.
                state[key] = f"{label}|{value}" if isinstance(value, float) and label != str(value) else label
    return state


def read_lucid(directory: Path) -> Corpus:
    """Read the LUCID dialogues in `directory` that call a tool of `toolbox_intents/`, as a train split."""
    dialogues_path, schemas = require_file(directory / "LUCID_data.json"), {}
    for path in list_files(directory / "toolbox_intents", JSON_SUFFIXES):
        with report_format_errors("LUCID's format", path):
            tool = load_json(path)
            name = tool["command"]
            schemas[name] = _make_tool_schema(name, tool["description"], _make_slots(name, tool["args"]))
    cache, dialogues = SchemaCache(schemas), []
    with report_format_errors("LUCID's format", dialogues_path):
        for number, record in enumerate(load_json(dialogues_path), start=1):
            interpreter = _LucidInterpreter(schemas)
            if (turns := interpreter.parse_turns(record["turns"])) and interpreter.tools_by_variable:
                dialogues.append(Dialogue(number, turns, cache.get_schema(interpreter.tools_by_variable.values())))
    return Corpus(str(directory), Schema(()), {"train": dialogues})


class _LucidInterpreter:
    """Derives one dialogue's states from its annotations, such as `x1.duration=60`, which are parsed and never run."""

    def __init__(self, schemas_by_tool: dict[str, Schema]) -> None:
        self.tools_by_variable: dict[str, str] = {}
        self._schemas_by_tool = schemas_by_tool
        self._state: BeliefState = {}

    def parse_turns(self, entries: list[dict[str, Any]]) -> tuple[Turn, ...]:
        """Return the user turns of `entries` before the first whose annotation a state cannot represent."""
        turns: list[Turn] = []
        system = ""
        for entry in entries:
            if entry["author"] == "User":
                if not (text := _END_COMMAND_PATTERN.sub("", entry["query"])).strip(". "):
                    break
                turns.append(Turn(text, system, state=dict(self._state)))
            elif entry["author"] == "Response":
                system = entry["text"]
            elif entry["author"] == "System" and turns:
                try:
                    for statement in ast.parse(entry["expression"]).body:
                        self._apply_statement(statement, f"x{entry['index']}")
                except SyntaxError, ValueError:
                    return tuple(turns[:-1])
                turns[-1] = replace(turns[-1], state=dict(self._state))
        return tuple(turns)

    def _apply_statement(self, statement: ast.stmt, result_variable: str) -> None:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name(variable), name)], value) if variable in self.tools_by_variable:
                self._set_parameter(self.tools_by_variable[variable], name, value)
            case ast.Expr(ast.Call(ast.Name(tool_name), keywords=keywords)):
                if tool_name in self.tools_by_variable.values():
                    raise ValueError(f"second call of {tool_name}")
                # The other functions, such as `say` and `confirm`, do not change the state.
                if tool_name in self._schemas_by_tool:
                    self.tools_by_variable[result_variable] = tool_name
                    for keyword in keywords:
                        self._set_parameter(tool_name, keyword.arg or "", keyword.value)
            case _:
                raise ValueError("unsupported statement")

    def _set_parameter(self, tool_name: str, parameter_name: str, value: ast.expr) -> None:
        if (key := _make_slot_key(tool_name, parameter_name)) not in self._schemas_by_tool[tool_name].slot_indices:
            raise ValueError(f"unknown parameter {key}")
        if label := format_label(ast.literal_eval(value)):
            self._state[key] = label
        else:
            self._state.pop(key, None)
