"""The result of evaluating one corpus. `msgspec.to_builtins` gives the JSON of `trippy-dst evaluate --json`."""

from msgspec import Struct, field

from trippy_dst.evaluation.analyses import Breakdown
from trippy_dst.evaluation.error_analysis import ErrorSummary
from trippy_dst.evaluation.metrics import Metrics


class PerturbationResult(Struct, frozen=True):
    """The JGA on perturbed dialogues, and its decrease from the JGA on the original ones."""

    jga: float
    jga_decrease: float = field(name="lost")


class SchemaVariantResults(Struct, frozen=True, kw_only=True):
    """Results with paraphrased schemas, as SGD-X reports them. JGA is per frame if the corpus has frames."""

    jga_by_variant: list[float]
    mean_jga: float
    schema_sensitivity: float | None
    """None with a single variant."""


class EvaluationReport(Struct, kw_only=True, omit_defaults=True):
    """Metrics are ratios from 0 to 1. Those outside `scores` use `primary_scorer`, and are None unless computed."""

    corpus_name: str = field(name="data")
    data_version: str | None
    data_checksum: str
    package_version: str
    model: str
    """The bundled model's name, or the path of the model directory or prediction file."""
    text_only: bool
    split: str
    dialogue_count: int = field(name="dialogues")
    turn_count: int = field(name="turns")
    scores: dict[str, Metrics]
    primary_scorer: str = field(name="main_scorer")
    frame_jga: Breakdown | None = None
    """SGD's metric, for the groups of services `all`, `seen` and `unseen`."""
    schema_variants: SchemaVariantResults | None = None
    calibration_error: float | None = None
    intent_accuracy: float | None = None
    request_f1: float | None = None
    general_act_f1: float | None = None
    without_acts: PerturbationResult | None = None
    unseen_values: PerturbationResult | None = None
    long_system_turns: PerturbationResult | None = None
    gate_f1: Breakdown | None = None
    jga_by_turn: Breakdown | None = field(default=None, name="jga_by_depth")
    recall_by_frequency: Breakdown | None = None
    errors: ErrorSummary | None = None
