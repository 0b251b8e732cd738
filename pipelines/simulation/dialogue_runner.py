"""One dialogue between ConvLab's user simulator and a pipeline, in ConvLab's own session and evaluator."""

import traceback
from copy import deepcopy
from typing import Any

import numpy as np

from trippy_dst.adapters.convlab import agenda_user, prepare_convlab
from trippy_dst.adapters.convlab.components import suppress_output
from trippy_dst.adapters.state import extract_belief_state
from trippy_dst.pipelines.simulation.failure_attribution import attribute_failure
from trippy_dst.pipelines.simulation.nlu import to_unified_acts
from trippy_dst.pipelines.simulation.oracle_tracker import OracleTracker
from trippy_dst.pipelines.simulation.pipeline import Pipeline
from trippy_dst.pipelines.simulation.random_state import seed_generators
from trippy_dst.pipelines.simulation.transcript import DialogueResult, SimulatedTurn, Transcript

MAX_TURNS = 40


class DialogueRunner:
    """Builds the components of `pipeline` once, and runs any number of dialogues with them."""

    def __init__(self, pipeline: Pipeline) -> None:
        prepare_convlab()
        from convlab.dialog_agent import BiSession, PipelineAgent
        from convlab.evaluator.multiwoz_eval import MultiWozEvaluator

        from trippy_dst.adapters.convlab.database import get_shared_database

        def build_session(nlu: Any, tracker: Any) -> Any:
            system_agent = PipelineAgent(nlu, tracker, policy, nlg, "sys", return_semantic_acts=True)
            return BiSession(system_agent, self._user_agent, None, self._evaluator)

        with suppress_output():
            self._user_agent = agenda_user(pipeline.build_nlg(is_user=True))
            self._evaluator = MultiWozEvaluator()
            self._evaluator.database = get_shared_database()
            policy, nlg = pipeline.build_policy(), pipeline.build_nlg(is_user=False)
            self._gold_tracker = OracleTracker(self._user_agent)
            self._session = build_session(pipeline.build_nlu(self._user_agent), pipeline.build_tracker())
            self._oracle_session = build_session(None, OracleTracker(self._user_agent))

    def run_dialogue(self, seed: int, dialogue_id: int) -> Transcript:
        """Run one goal with the pipeline and with the oracle. The result depends only on `seed` and `dialogue_id`."""
        from convlab.policy.rule.multiwoz.policy_agenda_multiwoz import Goal

        goal_seed, session_seed = map(int, np.random.SeedSequence([seed, dialogue_id]).generate_state(2))
        seed_generators(goal_seed)
        turns: list[SimulatedTurn] = []
        try:
            goal = Goal(self._user_agent.policy.policy.goal_generator)
        except Exception as error:  # One branch of ConvLab's goal generator always raises.
            domain_goals = {}
            result = oracle_result = _build_error_result(error, [])
        else:
            domain_goals = goal.domain_goals
            turns, result = self._run_session(self._session, deepcopy(goal), session_seed)
            _, oracle_result = self._run_session(self._oracle_session, deepcopy(goal), session_seed)
        failure = attribute_failure(turns, result)
        return Transcript(
            id=dialogue_id, goal=domain_goals, turns=turns, result=result, oracle_result=oracle_result, failure=failure
        )

    def _run_session(self, session: Any, goal: Any, seed: int) -> tuple[list[SimulatedTurn], DialogueResult]:
        turns: list[SimulatedTurn] = []
        seed_generators(seed)
        try:
            session.init_session(goal=goal)
            self._gold_tracker.init_session()
            system_acts: Any = []
            terminated = False
            while not terminated and len(turns) < MAX_TURNS:
                system_acts, user_utterance, terminated, _ = session.next_turn(system_acts)
                turns.append(self._record_turn(session.sys_agent, user_utterance))
            return turns, self._evaluate_dialogue(goal.domains, len(turns))
        except Exception as error:  # The dialogue counts as failed, and the run continues.
            return turns, _build_error_result(error, goal.domains)
        finally:
            # ConvLab's agents append to `agent_saves` in every turn and never clear it.
            self._user_agent.agent_saves.clear()
            session.sys_agent.agent_saves.clear()

    def _record_turn(self, system_agent: Any, user_utterance: str) -> SimulatedTurn:
        gold, predicted = self._gold_tracker.update(user_utterance), system_agent.dst.state
        return SimulatedTurn(
            user_utterance=user_utterance,
            gold_acts=gold["user_action"],
            gold_state=extract_belief_state(gold),
            predicted_acts=to_unified_acts(predicted["user_action"]),
            predicted_state=extract_belief_state(predicted),
            system_utterance=system_agent.history[-1][1],
            system_acts=to_unified_acts(system_agent.get_out_da()),
        )

    def _evaluate_dialogue(self, domains: list[str], turn_count: int) -> DialogueResult:
        evaluator = self._evaluator
        evaluator.task_success()  # Sets `complete`, `success` and `success_strict`.
        book_rate = evaluator.book_rate()
        return DialogueResult(
            complete=bool(evaluator.complete),
            success=bool(evaluator.success),
            strict_success=bool(evaluator.success_strict),
            book_rate=None if book_rate is None else float(book_rate),
            inform_f1=evaluator.inform_F1()[2],
            turn_count=turn_count,
            success_by_domain={domain: bool(evaluator.domain_success(domain)) for domain in domains},
        )


def _build_error_result(error: Exception, domains: list[str]) -> DialogueResult:
    return DialogueResult(
        success_by_domain=dict.fromkeys(domains, False),
        error=f"{type(error).__name__}: {error}",
        traceback=traceback.format_exc(),
    )
