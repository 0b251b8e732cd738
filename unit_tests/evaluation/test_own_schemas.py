"""Evaluation of dialogues that have their own schemas, with a model that returns given predictions."""

from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import pytest

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.predictions import SlotUpdate, TurnPrediction
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.evaluation.data_selection import DataOptions, select_dialogues
from trippy_dst.evaluation.evaluator import EvaluationOptions, Evaluator
from trippy_dst.evaluation.frame_metrics import compute_schema_sensitivity
from trippy_dst.evaluation.label_audit import WRONG_KIND, audit_labels
from trippy_dst.evaluation.metrics import match_lenient
from trippy_dst.evaluation.tables import build_report_tables

SCHEMA = Schema(
    (
        Slot("vet-pet"),
        Slot("vet-visit", values=("checkup", "check-in")),
        Slot("vet-date", "date"),
        Slot("vet-time", "time"),
        Slot("vet-count", "number"),
        Slot("cab-stop"),
    ),
    intents=("book",),
    requestable=(Slot("vet-fee"),),
)
WEDNESDAY = datetime(2027, 3, 3, 10)


class FakeModel:
    """Returns `get_states(dialogue)`, with `acts` and the intent `book` in every turn."""

    is_schema_guided, schema = True, Schema(())

    def __init__(self, get_states, acts=()):
        self.get_states, self.acts, self.inputs = get_states, list(acts), []

    def for_dialogue(self, dialogue):
        return self

    def track_dialogue(self, dialogue):
        self.inputs.append(dialogue)
        predictions = []
        for previous, state in pairwise([{}, *self.get_states(dialogue)]):
            updates = [SlotUpdate(*item, Mechanism.SPAN, "user", 0.9) for item in state.items() - previous.items()]
            predictions.append(TurnPrediction(state, updates, self.acts, "book", previous))
        return predictions


def build_corpus(*turns, **fields):
    return Corpus("vets", Schema(()), {"test": [Dialogue("d", turns, SCHEMA, WEDNESDAY)]}, **fields)


def evaluate_corpus(corpus, model, text_only=False, **options):
    data = select_dialogues(corpus, DataOptions(text_only=text_only))
    return Evaluator(EvaluationOptions(**options)).evaluate_model(data, model, "fake")


@pytest.mark.parametrize(
    ("key", "label", "predicted", "is_correct"),
    [
        ("vet-date", "tomorrow", "2027-03-04", True),
        ("vet-date", "the 12th", "2027-03-12", True),
        ("vet-date", "tomorrow", "2027-03-05", False),
        ("vet-date", "some day", "2027-03-04", False),
        ("vet-time", "half past six", "06:30", True),
        ("vet-time", "half past six", "18:30", True),
        ("vet-time", "6:30 pm", "18:30", True),
        ("vet-time", "6:30 pm", "06:30", False),
        ("vet-time", "6:30 in the morning", "18:30", False),
        ("vet-time", "dontcare", "dontcare", True),
        ("vet-count", "twenty-two", "22", True),
        ("vet-count", "2.5", "25", False),
    ],
)
def test_a_label_is_parsed_by_its_slot_for_every_scorer(key, label, predicted, is_correct):
    report = evaluate_corpus(build_corpus(Turn(label, state={key: label})), FakeModel(lambda _: [{key: predicted}]))
    assert report.primary_scorer == "lenient"
    assert {name: metrics.jga for name, metrics in report.scores.items()} == dict.fromkeys(
        ("exact", "convlab", "lenient"), is_correct
    )


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        ("the St. Bernard", "st bernard", True),
        ("an otter|a mole", "mole", True),
        ("ward four", "Ward 4", True),
        ("anteater", "teater", False),
        ("-5", "5", False),
        ("?", "!", False),
        ("otter", "otter|mole", False),
    ],
)
def test_the_lenient_scorer_ignores_punctuation_articles_and_number_words(gold, predicted, expected):
    assert match_lenient(gold, predicted) == expected


def test_errors_analyses_and_act_metrics_use_the_dialogues_schema():
    gold = {"vet-time": "7 pm", "vet-pet": "otter"}
    corpus = build_corpus(
        Turn("my otter at 7 pm", state=gold, user_acts=(Act("request", "vet", "fee"),), intent="book"),
        Turn("yes", state=gold, user_acts=(Act("affirm", "vet"),), intent="none"),
    )
    acts = [Act("request", "vet", "fee"), Act("affirm", "general"), Act("greet", "general")]
    model = FakeModel(lambda _: [{"vet-time": "19:00"}, {"vet-time": "19:00", "vet-pet": "otter"}], acts)
    report = evaluate_corpus(corpus, model, errors=True, analyses=True)
    assert (report.intent_accuracy, report.request_f1, report.general_act_f1) == (1 / 2, 2 / 3, 2 / 3)
    assert [(group.slot_key, group.kind, group.mechanism) for group in report.errors.groups] == [
        ("vet-pet", "late", "span")
    ]
    assert report.gate_f1["span"] == {"f1": 0.5, "count": 2}
    assert report.calibration_error == pytest.approx(0.1)


def test_a_fixed_slot_model_is_scored_on_the_corpus_schema():
    schema = Schema((Slot("vet-pet"),))
    model = FakeModel(lambda _: [{"vet-pet": "otter"}])
    model.is_schema_guided, model.schema = False, schema
    corpus = replace(build_corpus(Turn("an otter", state={"vet-pet": "an otter"})), schema=schema)
    report = evaluate_corpus(corpus, model)
    assert (report.primary_scorer, list(report.scores)) == ("convlab", ["exact", "convlab"])
    assert report.scores["convlab"].slot_accuracy == {"vet-pet": 0}


def test_text_only_withholds_acts_and_labels_in_one_pass():
    turn = Turn("yes", "An otter?", (Act("offer", "vet", "pet", "otter"),), {}, (), "book", ("vet",))
    model = FakeModel(lambda _: [{}])
    assert evaluate_corpus(build_corpus(turn), model, text_only=True).text_only
    assert model.inputs == [Dialogue("", (Turn("yes", "An otter?"),), SCHEMA, WEDNESDAY)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 1),
        ({"vet-pet": "Otter, sea"}, 1),
        ({"vet-pet": "otter"}, 0.71),
        ({"vet-pet": "otter", "vet-time": "7:30 pm"}, 0.71 * 0.73),
        ({"vet-time": "17:00"}, 0),
        ({"vet-visit": "check-in"}, 0),
        ({"vet-count": "1"}, 0),
    ],
)
def test_a_frame_scores_the_product_over_its_services_slots(changes, expected):
    gold = {"vet-pet": "seal|sea otter", "vet-visit": "checkup", "vet-time": "dusk|7 pm", "cab-stop": "zoo"}
    predicted = {"vet-pet": "seal", "vet-visit": "checkup", "vet-time": "19:00", **changes}
    corpus = build_corpus(Turn("hi", state=gold, domains=("vet", "cab")), train_domains=frozenset({"vet"}))
    report = evaluate_corpus(corpus, FakeModel(lambda _: [predicted]))
    assert report.frame_jga == {
        "all": {"jga": pytest.approx(expected / 2), "count": 2},
        "seen": {"jga": pytest.approx(expected), "count": 1},
        "unseen": {"jga": 0, "count": 1},
    }


def test_each_schema_variant_is_tracked_and_scored():
    variants = tuple(Schema((Slot("vet-pet", description=text),)) for text in ("otter", "otter", "mink"))
    corpus = build_corpus(Turn("an otter", state={"vet-pet": "otter"}, domains=("vet",)), schema_variants=variants)
    model = FakeModel(lambda dialogue: [{"vet-pet": dialogue.schema.slots[0].description or "otter"}])
    report = evaluate_corpus(corpus, model, schema_variants=True)
    assert report.schema_variants.jga_by_variant == [1, 1, 0]
    rows = [row for table in build_report_tables(report) for row in table.rows]
    assert {("mean JGA", "66.67"), ("schema sensitivity", "86.60")} <= set(rows)
    with pytest.raises(InputError, match="paraphrased schemas"):
        evaluate_corpus(replace(corpus, schema_variants=()), model, schema_variants=True)


def test_schema_sensitivity_is_zero_for_frames_that_all_variants_score_alike():
    assert compute_schema_sensitivity([[1, 0, 1], [1, 0, 0]]) == pytest.approx(2**0.5 / 3)


def test_the_audit_accepts_typed_labels_that_parse():
    state = {"vet-time": "7 pm", "vet-date": "tomorrow", "vet-count": "two", "vet-pet": "the otter"}
    corpus = build_corpus(
        Turn("two for the otter, tomorrow at 7 pm", state=state),
        Turn("no, whenever it rains", state={**state, "vet-date": "whenever it rains"}),
    )
    audit = audit_labels(corpus)
    assert audit.slot_count == len(SCHEMA.slots)
    assert [(label.value, label.cause) for label in audit.splits["test"].unreachable] == [
        ("whenever it rains", WRONG_KIND)
    ]


def test_a_sample_is_seeded_ordered_and_spread_over_the_split():
    corpus = Corpus("many", SCHEMA, {"test": [Dialogue(index, ()) for index in range(1000)]})
    first, repeated, other = (
        [dialogue.id for dialogue in select_dialogues(corpus, DataOptions(sample=20, seed=seed)).dialogues]
        for seed in (0, 0, 1)
    )
    assert first == repeated == sorted(set(first)) != other
    assert len(first) == 20 and first[-1] > 500
