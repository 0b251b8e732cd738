"""The trainable module of each method."""

from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD
from trippy_dst.inference.network_config import SCHEMA_GUIDED_METHOD, STREAMING_METHOD
from trippy_dst.training.modeling.full_context.model import FullContextModel
from trippy_dst.training.modeling.schema_guided.model import SchemaGuidedModel
from trippy_dst.training.modeling.streaming.model import StreamingModel
from trippy_dst.training.modeling.trainable_module import TrainableModule

MODULE_TYPES: dict[str, type[TrainableModule]] = {
    STREAMING_METHOD: StreamingModel,
    SCHEMA_GUIDED_METHOD: SchemaGuidedModel,
    FULL_CONTEXT_METHOD: FullContextModel,
}
