"""End-to-end evaluation of a dialogue pipeline with ConvLab's user simulator and evaluator."""

from trippy_dst.pipelines.simulation.pipeline import Pipeline
from trippy_dst.pipelines.simulation.report import summarise
from trippy_dst.pipelines.simulation.run import simulate

__all__ = ["Pipeline", "simulate", "summarise"]
