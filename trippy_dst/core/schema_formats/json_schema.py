"""Converting the JSON Schema of an object, as Pydantic and LLM tool definitions write it, to our format."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import convert_value, format_label
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.schema import to_snake_case
from trippy_dst.core.schema_formats.native import DEFAULT_DOMAIN, MAX_SLOTS

MAX_DEPTH = 32
MAX_SUBSCHEMAS = 20_000

_PARAMETER_KEYS = ("parameters", "input_schema", "inputSchema", "schema")
_WRAPPER_KEYS = ("function", "json_schema")
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_TYPE_KEYWORDS = {"type", "format", "enum", "const", "properties", "$ref", *_COMBINATORS}
_KINDS_BY_TYPE = {"string": "text", "integer": "number", "number": "number", "boolean": "boolean"}
_TYPES_BY_CLASS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_TEMPORAL_FORMATS = ("date", "time", "date-time")

_Node = dict[str, Any]
_Subschema = tuple[Any, tuple[str, ...]]
"""A subschema, and the `$ref`s that were followed to reach it."""

logger = logging.getLogger(__name__)


def is_json_schema(content: _Node) -> bool:
    """Return whether `content` is the JSON Schema of an object, or a tool definition."""
    return any(key in content for key in ("properties", "$ref", *_COMBINATORS, *_PARAMETER_KEYS, *_WRAPPER_KEYS))


def convert_json_schemas(definitions: list[_Node]) -> dict[str, Any]:
    """Return `definitions` in our format: each is a domain, and each of several is an intent too."""
    slots: dict[str, Any] = {}
    intents = {}
    for definition in definitions:
        tool = next((definition[key] for key in _WRAPPER_KEYS if key in definition), definition)
        tool = convert_value(tool, _Node, "a tool definition")
        if not (is_json_schema(tool) or tool.get("name")):
            continue  # A provider's built-in tool, such as {"type": "web_search"}.
        root = next((tool[key] for key in _PARAMETER_KEYS if tool.get(key) is not None), tool)
        converter = _ObjectConverter(convert_value(root, _Node, f"the parameters of tool {tool.get('name')!r:.80}"))
        name = tool.get("name") or root.get("title") or str(root.get("$ref", "")).rpartition("/")[2]
        domain = to_snake_case(str(name)) or DEFAULT_DOMAIN
        if domain in intents:
            raise InputError(f'two definitions have the name {domain!r:.80}; give each its own "name" or "title"')
        intents[domain] = tool.get("description")
        for slot_name, settings in converter.convert_subschemas([(converter.root, ("#",))], ()):
            if (key := f"{domain}-{slot_name}") in slots:
                raise InputError(f"two properties have the slot name {key!r:.80}")
            slots[key] = settings
            if len(slots) > MAX_SLOTS:
                raise InputError(f"the properties are more than the limit of {MAX_SLOTS:,} slots")
    if not slots:
        raise InputError('the JSON Schema has no "properties" to track')
    return {"slots": slots, "intents": intents if len(intents) > 1 else {}}


class _ObjectConverter:
    """Converts the properties of the JSON Schema `root` to slots."""

    def __init__(self, root: _Node) -> None:
        self.root = root
        self._subschema_count = 0

    def convert_subschemas(self, subschemas: list[_Subschema], path: tuple[str, ...]) -> Iterator[tuple[str, _Node]]:
        """Yield the name and settings of each slot of the property at `path`, which any of `subschemas` describes."""
        name = ".".join(path)
        alternatives = [node for subschema in subschemas for node in self._expand(*subschema, name, len(path))]
        properties = defaultdict(list)
        for node, references in alternatives:
            for key, child in convert_value(node.get("properties", {}), _Node, f"properties of {name!r:.80}").items():
                properties[key].append((child, references))
        if properties or not path:
            for key, children in properties.items():
                yield from self.convert_subschemas(children, (*path, key))
            return
        nodes = [node for node, references in alternatives if self._is_trackable(node, references, name)]
        if not nodes:
            logger.warning("property %.80r is not tracked: it is recursive, or holds a collection of objects", name)
            return
        settings = _build_slot_settings(nodes, path[-1])
        if settings["kind"] == "date-time":
            yield from ((f"{name}.{kind}", settings | {"kind": kind}) for kind in ("date", "time"))
        else:
            yield name, settings

    def _is_trackable(self, node: _Node, references: tuple[str, ...], name: str) -> bool:
        """Return whether `node` is a scalar or an array of scalars."""
        if node["type"] != "array":
            return bool(node["type"] != "object")
        items = node.get("prefixItems") or node.get("items", True)
        item_nodes = self._expand({"anyOf": items} if isinstance(items, list) else items, references, name, 0)
        return any(item["type"] in _KINDS_BY_TYPE for item, _ in item_nodes)

    def _expand(
        self, content: Any, references: tuple[str, ...], name: str, depth: int
    ) -> Iterator[tuple[_Node, tuple[str, ...]]]:
        """Yield the non-null alternatives of `content`, each with one `type` and no `$ref` or combinator.

        A `$ref` that is already in `references` is recursive, and has no alternatives.
        """
        description = f"slot {name!r:.80}" if name else "the JSON Schema"
        self._subschema_count += 1
        if depth > MAX_DEPTH or self._subschema_count > MAX_SUBSCHEMAS:
            raise InputError(f"{description} is over the limit of {MAX_DEPTH} levels or {MAX_SUBSCHEMAS:,} subschemas")
        if content is False:
            return
        node = dict(convert_value({} if content is True else content, _Node, description))
        if reference := node.pop("$ref", None):
            if reference not in references:
                target = self._resolve_reference(str(reference), description)
                yield from self._expand(_merge_nodes(target, node), (*references, reference), name, depth + 1)
            return
        for keyword in _COMBINATORS:
            if members := convert_value(node.pop(keyword, []), list[_Node | bool], f"{keyword} of {description}"):
                # A member with only constraints, such as `minimum`, is no alternative to one with a type.
                typed_members = [member for member in members if member is True or _TYPE_KEYWORDS & set(member or ())]
                for member in typed_members or [True]:
                    yield from self._expand(_merge_nodes(member, node), references, name, depth + 1)
                return
        if "const" in node:
            node["enum"] = [node.pop("const")]
        for type_name in _get_types(node, description):
            yield node | {"type": type_name}, references

    def _resolve_reference(self, reference: str, description: str) -> Any:
        """Return the subschema at the JSON Pointer `reference`. Other files and URLs are never read."""
        document, *tokens = unquote(reference).split("/")
        target: Any = self.root if document == "#" else None
        for token in tokens:
            members = {str(index): item for index, item in enumerate(target)} if isinstance(target, list) else target
            target = members.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
        if not isinstance(target, (dict, bool)):
            raise InputError(f"{description} has the $ref {reference!r:.80}, which is not defined in this schema")
        return target


def _merge_nodes(inner: _Node | bool, outer: _Node) -> _Node:
    """Return the keywords of both subschemas. `outer` takes precedence, and their properties are united."""
    inner = inner if isinstance(inner, dict) else {}
    merged = inner | outer
    if isinstance(inner.get("properties"), dict) and isinstance(outer.get("properties"), dict):
        merged["properties"] = inner["properties"] | outer["properties"]
    return merged


def _get_types(node: _Node, description: str) -> list[str]:
    """Return the non-null types of `node`: the declared ones, else those that its other keywords imply."""
    values = convert_value(node.get("enum", []), list, f"enum of {description}")
    implied = [_TYPES_BY_CLASS.get(type(value), "string") for value in values if value is not None]
    declared = node.get("type") or (implied if values else "object" if "properties" in node else "string")
    types = dict.fromkeys(str(name).lower() for name in (declared if isinstance(declared, list) else [declared]))
    if unknown := types.keys() - {*_KINDS_BY_TYPE, "array", "object", "null"}:
        raise InputError(f"{description} has the unknown type {min(unknown)!r:.80}")
    return [name for name in types if name != "null"]


def _build_slot_settings(nodes: list[_Node], key: str) -> _Node:
    """Return the settings of the property `key` from its alternatives `nodes`. The kind may be `date-time`."""
    scalars = [node for node in nodes if node["type"] != "array"]
    values = [value for node in scalars for value in node.get("enum", ()) if format_label(value)]
    open_nodes = [node for node in nodes if "enum" not in node or node["type"] == "array"]
    kinds = {
        node["format"] if node.get("format") in _TEMPORAL_FORMATS else _KINDS_BY_TYPE.get(node["type"], "text")
        for node in open_nodes or nodes
    }
    if [node["type"] for node in nodes] == ["number", "string"] and not values:
        kinds = {"number"}  # Pydantic's Decimal.
    elif kinds == {"date", "date-time"}:
        kinds = {"date-time"}
    # Pydantic derives a title from each key, which adds nothing to the slot's name.
    titles = (
        title
        for node in nodes
        if make_match_key(str(title := node.get("title"))) != make_match_key(key.replace("_", " "))
    )
    return {
        "kind": kinds.pop() if len(kinds) == 1 else "text",
        "values": values,
        "description": next(filter(None, [*(node.get("description") for node in nodes), *titles]), None),
        "verbatim": True,
        "strict": bool(values) and not open_nodes,
    }
