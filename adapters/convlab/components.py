"""Factories for ConvLab's template NLG and user simulator."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from trippy_dst.adapters.convlab.overlay import prepare_convlab
from trippy_dst.core.errors import InputError

TEMPLATE_MODES = {"manual": "manual", "auto": "auto_manual"}
"""Maps a template set to ConvLab's mode. The `auto` templates do not cover every act, so `manual` is their fallback."""


@contextmanager
def suppress_output() -> Iterator[None]:
    """Discard stdout and log records up to WARNING, which ConvLab's constructors emit."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(previous_level)


def template_nlg(is_user: bool = False, templates: str = "manual") -> Any:
    """Build ConvLab's `TemplateNLG` for the user if `is_user`, else for the system, with the set `templates`."""
    if templates not in TEMPLATE_MODES:
        raise InputError(f"unknown templates {templates!r}; choose from {', '.join(TEMPLATE_MODES)}")
    prepare_convlab()
    from convlab.nlg.template.multiwoz import TemplateNLG

    with suppress_output():
        return TemplateNLG(is_user=is_user, mode=TEMPLATE_MODES[templates])


def agenda_user(nlg: Any = None) -> Any:
    """Build ConvLab's agenda-based user agent. It receives acts, and responds with text if `nlg` is given.

    Building it resets `random` and `numpy.random` to seed 0, so seed them afterwards.
    """
    prepare_convlab()
    from convlab.dialog_agent import PipelineAgent
    from convlab.policy.rule.multiwoz import RulePolicy

    from trippy_dst.adapters.convlab.database import get_shared_database

    with suppress_output():
        policy = RulePolicy(character="usr")
        policy.policy.goal_generator.db = get_shared_database()
        return PipelineAgent(None, None, policy, nlg, "user")
