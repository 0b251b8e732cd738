"""Adapters for ConvLab's own components. ConvLab is imported when one is called, not by this package."""

from trippy_dst.adapters.convlab.components import agenda_user, template_nlg
from trippy_dst.adapters.convlab.overlay import prepare_convlab
from trippy_dst.adapters.convlab.policy import SystemRulePolicy

__all__ = ["SystemRulePolicy", "agenda_user", "prepare_convlab", "template_nlg"]
