"""The components of a simulation, given as import paths so that a worker on any machine can build them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from trippy_dst.adapters.convlab import prepare_convlab, template_nlg
from trippy_dst.core.errors import InputError, TripPyError
from trippy_dst.pipelines.simulation.nlu import OracleNLU, UnifiedNLU

ORACLE_NLU = "oracle"


@dataclass(frozen=True)
class Pipeline:
    """The import path of each component's class or factory function, which is called without arguments."""

    tracker: str = "trippy_dst.TripPyDST"
    model: str | None = None
    """A model directory, passed as the tracker's first argument."""
    policy: str = "trippy_dst.adapters.convlab.SystemRulePolicy"
    nlg: str | None = None
    user_nlg: str | None = None
    templates: str = "manual"
    """ConvLab's template set, used where `nlg` or `user_nlg` is None."""
    nlu: str | None = None
    """An NLU whose acts the tracker receives, or `oracle` for the simulator's own acts."""
    schema: str | None = None
    """A schema file, passed as the tracker's `schema` argument."""

    def resolve_default_nlu(self) -> Pipeline:
        """Return this pipeline, with the oracle NLU if it has no `nlu` and its tracker is ConvLab's `RuleDST`."""
        prepare_convlab()
        from convlab.dst.rule.multiwoz import RuleDST

        with _report_build_errors("tracker", self.tracker):
            factory = resolve_name(self.tracker)
        requires_acts = isinstance(factory, type) and issubclass(factory, RuleDST)
        return replace(self, nlu=ORACLE_NLU) if requires_acts and self.nlu is None else self

    def build_nlu(self, user_agent: Any) -> OracleNLU | UnifiedNLU | None:
        """Build the NLU, if there is one. The oracle NLU reads the acts of `user_agent`."""
        if self.nlu == ORACLE_NLU:
            return OracleNLU(user_agent)
        return None if self.nlu is None else UnifiedNLU(_build_component("NLU", self.nlu, "predict"))

    def build_tracker(self) -> Any:
        args = [] if self.model is None else [self.model]
        kwargs = {} if self.schema is None else {"schema": self.schema}
        return _build_component("tracker", self.tracker, "update", *args, **kwargs)

    def build_policy(self) -> Any:
        return _build_component("policy", self.policy, "predict")

    def build_nlg(self, is_user: bool) -> Any:
        """Build the user's NLG if `is_user`, else the system's."""
        if (import_path := self.user_nlg if is_user else self.nlg) is None:
            return template_nlg(is_user, self.templates)
        return _build_component("NLG", import_path, "generate")


@contextmanager
def _report_build_errors(role: str, import_path: str) -> Iterator[None]:
    try:
        yield
    except TripPyError:
        raise
    except Exception as error:  # The import and the constructor run the user's code.
        raise InputError(f"cannot build the {role} {import_path!r}: {type(error).__name__}: {error}") from error


def _build_component(role: str, import_path: str, required_method: str, *args: str, **kwargs: str) -> Any:
    with _report_build_errors(role, import_path):
        component = resolve_name(import_path)(*args, **kwargs)
    for method_name in ("init_session", required_method):
        if not callable(getattr(component, method_name, None)):
            raise InputError(f"the {role} {import_path!r} has no method {method_name}()")
    return component
