"""Assembling a chat from a model, a schema and a database."""

from datetime import datetime
from functools import partial
from pathlib import Path

from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats import load_schema
from trippy_dst.pipelines.chat.console import ChatConsole
from trippy_dst.pipelines.chat.database import load_database
from trippy_dst.pipelines.chat.form_nlg import FormNLG
from trippy_dst.pipelines.chat.form_policy import FormPolicy
from trippy_dst.pipelines.chat.general_acts import predict_general_acts
from trippy_dst.pipelines.chat.nlg import ChatNLG
from trippy_dst.pipelines.chat.nlu import ChatNLU
from trippy_dst.pipelines.chat.policy import ChatPolicy
from trippy_dst.pipelines.chat.session import ChatSession, DialogueSystem
from trippy_dst.tracker import TripPyDST

EXAMPLE_SCHEMAS = {path.stem: path for path in sorted((Path(__file__).parent / "example_schemas").glob("*.json"))}


def load_chat_schema(source: str) -> Schema:
    """Return the schema in the file `source`, or else the example schema of that name."""
    path = Path(source).expanduser()
    if path.is_file() or (path.exists() and source not in EXAMPLE_SCHEMAS):
        return load_schema(path)
    if source not in EXAMPLE_SCHEMAS:
        raise InputError(f"{source:.200} is neither a file nor an example schema ({', '.join(EXAMPLE_SCHEMAS)})")
    return load_schema(EXAMPLE_SCHEMAS[source])


def build_chat(
    model_path: Path | None,
    schema_source: str | None,
    database_source: str | None,
    pipeline: str | None,
    reference_time: datetime,
) -> ChatConsole:
    """Return the console of a new chat.

    Args:
        model_path: a model directory, or None for a bundled model.
        schema_source: a schema file or an example's name, or None for the model's own schema.
        database_source: as `load_database` takes it. With a schema, None fills a form.
        pipeline: `built-in`, `convlab`, or None if the user types both speakers' turns.
        reference_time: the time that "now" means.
    """
    schema = None if schema_source is None else load_chat_schema(schema_source)
    create_tracker = partial(TripPyDST, model_path, schema=schema, reference_time=reference_time)
    tracker = create_tracker()
    if pipeline is None:
        return ChatConsole(
            ChatSession(ChatNLU(tracker), None), "Type both sides in turn; an empty line skips the system's."
        )
    if pipeline == "convlab":
        from trippy_dst.pipelines.chat.with_convlab import build_convlab_system

        return ChatConsole(
            ChatSession(ChatNLU(tracker), build_convlab_system()), "ConvLab's rule policy knows Cambridge."
        )
    if schema is not None and database_source is None:
        form_nlg = FormNLG(tracker.model.schema)
        system = DialogueSystem(FormPolicy(tracker.model.schema), form_nlg)
        return ChatConsole(ChatSession(ChatNLU(tracker, reference_time), system), form_nlg.get_opening_message())
    database = load_database(database_source, tracker.model.schema)
    predict_acts = None if tracker.model.is_schema_guided else predict_general_acts
    nlu = ChatNLU(create_tracker(known_values=database.collect_known_values()), reference_time, predict_acts)
    nlg = ChatNLG(database)
    return ChatConsole(ChatSession(nlu, DialogueSystem(ChatPolicy(database), nlg)), nlg.get_opening_message())
