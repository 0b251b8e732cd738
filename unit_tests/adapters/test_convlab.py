"""The tracker and the adapters inside the real ConvLab."""

import json
import os
import pickle
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst import InputError, TripPyDST
from trippy_dst.adapters.convlab import SystemRulePolicy, agenda_user, patches, template_nlg
from trippy_dst.adapters.convlab.goal_model import read_goal_model
from trippy_dst.adapters.convlab.workspace import WORKSPACE_NAME, get_workspace_path
from trippy_dst.cli import main
from trippy_dst.core.errors import TripPyError
from unit_tests.helpers.paths import REPOSITORY_ROOT
from unit_tests.helpers.with_convlab import prepare_or_skip

OVERLAY_DIRECTORY = prepare_or_skip()


def build_system_agent(dst, nlu=None, **options):
    from convlab.dialog_agent import PipelineAgent

    return PipelineAgent(nlu, dst, SystemRulePolicy(), template_nlg(), "sys", **options)


def set_seed(seed):
    random.seed(seed)
    np.random.seed(seed)


def run_python(code, **options):
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture
def training_dependencies(monkeypatch, tmp_path):
    """Skip without the imports of ConvLab's training utilities, and undo their additions to `sys.path`."""
    for module in ("torch", "tensorboardX", "matplotlib"):
        pytest.importorskip(module, reason=f"ConvLab's training and analysis tools need {module}")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


def test_the_tracker_is_a_dst_whichever_is_imported_first():
    from convlab.dst import DST

    assert isinstance(TripPyDST(), DST)
    tracker = "from trippy_dst import TripPyDST"
    convlab = "from trippy_dst.adapters.convlab import *; prepare_convlab(); from convlab.dst import DST"
    check = "import sys; assert issubclass(TripPyDST, DST) and 'torch' not in sys.modules"
    run_python("; ".join([tracker, convlab, check]))
    run_python("; ".join([convlab, tracker, check]))


def test_state_has_convlab_keys_and_slot_order(dst):
    from convlab.dst.rule.multiwoz import RuleDST

    assert json.dumps(dst.state) == json.dumps(RuleDST().state)


def test_tracker_in_agent_reads_history_without_appending(dst):
    agent = build_system_agent(dst)
    first_response = agent.response("I need a cheap hotel in the north")
    saved_state = agent.state_return()
    set_seed(0)
    second_response = agent.response("What is its phone number?")
    assert [text for _, text in dst.state["history"]] == [
        "null", "I need a cheap hotel in the north", first_response, "What is its phone number?", second_response
    ]  # fmt: skip
    assert dst.state["belief_state"]["hotel"]["area"] == "north"
    assert ["request", "hotel", "phone", ""] in dst.state["user_action"]
    expected_state = dst.to_cache()
    agent.state_replace(saved_state)
    set_seed(0)
    agent.response("What is its phone number?")
    assert dst.state == expected_state


def test_tracker_merges_nlu_acts_with_utterance(dst):
    from convlab.nlu import NLU

    class StarsOnlyNLU(NLU):
        def predict(self, utterance, context=()):
            return [["Inform", "Hotel", "Stars", "4"]]

    build_system_agent(dst, StarsOnlyNLU()).response("I need a hotel in the north")
    assert [dst.state["belief_state"]["hotel"][slot] for slot in ("area", "stars")] == ["north", "4"]


def test_user_agent_tracks_only_its_own_turns(dst):
    from convlab.dialog_agent import PipelineAgent
    from convlab.policy import Policy

    class UserPolicy(Policy):
        def predict(self, state):
            return [["inform", "hotel", "area", "east"]]

    PipelineAgent(None, dst, UserPolicy(), None, "user").response([["inform", "hotel", "stars", "4"]])
    assert [dst.state["belief_state"]["hotel"][slot] for slot in ("area", "stars")] == ["east", ""]
    assert len(dst.state["history"]) == 2


def test_semantic_level_sessions_succeed(dst):
    from convlab.dialog_agent import BiSession
    from convlab.evaluator.multiwoz_eval import MultiWozEvaluator

    session = BiSession(build_system_agent(dst, return_semantic_acts=True), agenda_user(), None, MultiWozEvaluator())
    success_count = 0
    for seed in range(10):
        set_seed(seed)
        session.init_session()
        system_acts, terminated = [], False
        while not terminated:
            system_acts, _, terminated, _ = session.next_turn(system_acts)
        assert dst.state["terminated"]
        success_count += session.evaluator.task_success()
    assert success_count >= 8


def test_duplicate_history_entries_of_environment_are_ignored(dst):
    from convlab.dialog_agent.env import Environment

    environment = Environment(None, agenda_user(template_nlg(is_user=True)), None, dst, use_semantic_acts=True)
    policy, standalone_tracker = SystemRulePolicy(), TripPyDST()
    set_seed(1)
    state, acts = environment.reset(), []
    for _ in range(5):
        standalone_tracker.update(state["history"][-1][1], system_acts=acts)
        assert (standalone_tracker.info_dict, standalone_tracker.state["user_action"]) == (
            dst.info_dict,
            state["user_action"],
        )
        acts = policy.predict(state)
        state, _, terminated = environment.step(acts)
        if terminated:
            break


def test_the_analyzer_writes_its_report(dst, training_dependencies, tmp_path):
    from convlab.util.analysis_tool.analyzer import Analyzer

    analyzer = Analyzer(agenda_user(template_nlg(is_user=True)))
    analyzer.comprehensive_analyze(build_system_agent(dst, return_semantic_acts=True), "ours", total_dialog=2)
    assert "Overall Results" in (tmp_path / "results" / "ours" / "report_multiwoz.html").read_text()


def test_a_json_config_builds_the_tracker_and_a_vectorizer_reads_its_state(training_dependencies, tmp_path):
    from convlab.util.custom_util import get_config

    def describe_component(path):
        return {"it": {"class_path": path, "ini_params": {}}}

    config = {
        **{unit: {} for unit in ("model", "nlu_sys", "sys_nlg", "nlu_usr", "dst_usr", "policy_usr", "usr_nlg")},
        "dst_sys": describe_component("trippy_dst.TripPyDST"),
        "vectorizer_sys": describe_component("convlab.policy.vector.vector_binary.VectorBinary"),
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    components = get_config(str(tmp_path / "config.json"), [])
    dst, vectorizer = components["dst_sys_activated"], components["vectorizer_sys_activated"]
    empty_vector, _ = vectorizer.state_vectorize(dst.state)
    vector, _ = vectorizer.state_vectorize(dst.update("I need a cheap hotel in the north"))
    assert len(vector) == vectorizer.state_dim
    assert (vector != empty_vector).any()
    assert {row["area"] for row in vectorizer.dbquery_domain("hotel")} == {"north"}
    assert list((tmp_path / WORKSPACE_NAME).rglob("multiwoz21_VectorBinary/sys_da_voc.txt"))
    assert not list(OVERLAY_DIRECTORY.rglob("multiwoz21_VectorBinary"))


def test_convlab_scorer_accepts_belief_state(dst, tmp_path):
    from convlab.dst.evaluate_unified_datasets import evaluate

    predicted = dst.update_turn(None, "I need a cheap hotel in the north")["belief_state"]
    gold = {"hotel": {"area": "north", "price range": "cheap"}}
    (tmp_path / "predictions.json").write_text(json.dumps([{"state": gold, "predictions": {"state": predicted}}]))
    assert evaluate(tmp_path / "predictions.json")["accuracy"] == 1


def test_normalization_preserves_database_values(dst):
    from trippy_dst.adapters.convlab.database import get_shared_database
    from trippy_dst.adapters.slot_names import DATABASE_FIELDS

    for slot, normalizer in zip(dst.model.schema.slots, dst.model.decoder.normalizers, strict=False):
        if slot.domain != "taxi" and slot.kind != "time":
            field = DATABASE_FIELDS.get(slot.name, slot.name)
            database_values = {row[field].lower() for row in get_shared_database().dbs[slot.domain] if field in row}
            assert set(map(normalizer.normalize_value, database_values)) == database_values


@settings(max_examples=30)
@given(
    st.sampled_from(["hotel", "restaurant", "attraction", "train"]),
    st.lists(
        st.tuples(
            st.sampled_from(["area", "leaveAt", "arriveBy", "day", "price", "entrance fee", "phone", "Area", "other"]),
            st.sampled_from(["center", "North ", "dontcare", "", "09:15", "noon", "monday", "free", "?"]),
        ),
        max_size=3,
    ),
)
def test_indexed_database_matches_convlab_query(domain, constraints):
    from convlab.util.multiwoz.dbquery import Database

    from trippy_dst.adapters.convlab.database import get_shared_database

    database = get_shared_database()
    constraints = [*constraints, ("destination", "ely")]
    assert database.query(domain, constraints) == Database.query(database, domain, constraints)


def test_dataset_hooks_match_convlab_preprocess(data_directory):
    from trippy_dst.adapters.convlab import dataset_hooks

    path = data_directory / "convlab" / "act_spellings.json"
    if not path.is_file():
        pytest.skip("needs the table of acts observed in ConvLab")
    observed = json.loads(path.read_text(encoding="utf-8"))
    assert dataset_hooks.reverse_da_slot_name_map == observed["unified_to_legacy_slots"]
    for case in observed["test_vectors"]["reverse_da"]:
        assert dataset_hooks.reverse_da(case["input"]) == case["output"]
    for case in observed["test_vectors"]["normalize_domain_slot_value"]:
        if case["output"] == "raises":
            with pytest.raises(ValueError, match="no slot"):
                dataset_hooks.normalize_domain_slot_value(*case["input"])
        else:
            assert list(dataset_hooks.normalize_domain_slot_value(*case["input"])) == case["output"]


def test_a_pickled_goal_model_is_read_as_data_only(tmp_path):
    model = read_goal_model(OVERLAY_DIRECTORY / "data" / "multiwoz" / "goal" / "new_goal_model.pkl")
    path = tmp_path / "goals.pkl"
    path.write_bytes(pickle.dumps((*model[:2], Counter(model[2]), *model[3:])))
    assert read_goal_model(path) == model
    path.write_bytes(pickle.dumps(Path("any object")))
    with pytest.raises(InputError, match="not plain data"):
        read_goal_model(path)


def test_missing_data_names_the_command_that_fetches_it(tmp_path):
    code = "from trippy_dst.cli import main; import sys; sys.stderr = sys.stdout; assert main(['simulate']) == 1"
    assert "trippy-dst data fetch convlab" in run_python(code, env={**os.environ, "TRIPPY_DST_DATA": str(tmp_path)})


def test_documented_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markdown = (REPOSITORY_ROOT / "docs" / "convlab.md").read_text(encoding="utf-8")
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", markdown, flags=re.DOTALL):
        exec(block, namespace)
    assert namespace["session"].dialog_history
    assert not (tmp_path / WORKSPACE_NAME).exists()


def test_documented_ppo_command_trains_with_the_tracker(training_dependencies, tmp_path):
    markdown = (REPOSITORY_ROOT / "docs" / "convlab.md").read_text(encoding="utf-8")
    config = json.loads(re.search(r"```json\n(\{.*?)```", markdown, flags=re.DOTALL)[1])
    config["model"].update(epoch=1, eval_frequency=1, num_train_dialogues=2, num_eval_dialogues=2, process_num=1)
    (tmp_path / "ppo.json").write_text(json.dumps(config))
    arguments = re.search(r"^trippy-dst (convlab .*ppo.*)$", markdown, flags=re.MULTILINE)[1].split()
    run_python(f"from trippy_dst.cli import main; raise SystemExit(main({arguments}))", timeout=600)
    [experiment] = (tmp_path / WORKSPACE_NAME).glob("convlab/policy/ppo/finished_experiments/*")
    assert (experiment / "save" / "last_ppo.pol.mdl").is_file()
    assert "trippy_dst.TripPyDST" in (experiment / "configs" / "config_saved.json").read_text()
    assert not list(OVERLAY_DIRECTORY.rglob("*experiments"))


@pytest.mark.parametrize("module_name", ["convlab.policy.ppo", "convlab.missing", "json.tool"])
def test_module_that_is_not_a_convlab_script_is_rejected(module_name, capsys):
    assert main(["convlab", module_name]) == 1
    assert f"no script {module_name!r}" in capsys.readouterr().err


def test_overlay_follows_changes_to_a_source_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package_directory = (OVERLAY_DIRECTORY / "convlab/dst/dst.py").resolve().parents[1]
    checkout_package = tmp_path / "checkout" / "convlab"
    shutil.copytree(
        package_directory, checkout_package, copy_function=os.symlink, ignore=shutil.ignore_patterns("*.pyc")
    )
    (checkout_package / ".venv").symlink_to(tmp_path / "missing")
    code = (
        f"import sys; sys.path.insert(0, {str(checkout_package.parent)!r})\n"
        "from trippy_dst.adapters.convlab import agenda_user\n"
        "assert agenda_user().response([])\n"
        "from convlab.local_change import VALUE; print(VALUE)"
    )
    for value in ("first", "second"):
        # `__file__` makes the overlay hold a patched copy of the module instead of a link, and creates the workspace.
        (checkout_package / "local_change.py").write_text(f"VALUE = __file__ and {value!r}")
        assert run_python(code, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}).strip() == value


def test_the_workspace_has_copies_and_keeps_existing_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edited_config = tmp_path / WORKSPACE_NAME / "convlab/policy/pg/config.json"
    edited_config.parent.mkdir(parents=True)
    edited_config.write_text("edited")
    assert get_workspace_path(str(OVERLAY_DIRECTORY / "convlab/policy/pg/config.json")) == str(edited_config)
    assert edited_config.read_text() == "edited"
    assert (tmp_path / WORKSPACE_NAME / "data/multiwoz/value_set.json").is_file()
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_every_patched_module_is_valid_python():
    patched_modules = [
        path for path in (OVERLAY_DIRECTORY / "convlab").rglob("*.py") if "get_workspace_path" in path.read_text()
    ]
    assert len(patched_modules) > 100
    for path in patched_modules:
        compile(path.read_bytes(), path, "exec")


@pytest.mark.parametrize("source", ["import torch\n", None], ids=["changed", "removed"])
def test_a_patch_that_does_not_match_is_an_error(tmp_path, monkeypatch, source):
    monkeypatch.setitem(patches.PATCHES, "policy.py", {"import torch\n": "", "torch.device": "str"})
    if source:
        (tmp_path / "policy.py").write_text(source)
    with pytest.raises(TripPyError, match=r"cannot patch convlab/policy\.py: it does not contain"):
        patches.patch_module(tmp_path, "policy.py")


def test_child_process_reuses_inherited_overlay():
    code = "from trippy_dst.adapters.convlab import prepare_convlab; print(prepare_convlab())"
    assert run_python(f"import sys; sys.path.insert(0, {str(OVERLAY_DIRECTORY)!r}); {code}").strip() == str(
        OVERLAY_DIRECTORY
    )


def test_policy_drops_recommended_name_that_conflicts_with_constraints(dst):
    policy = SystemRulePolicy()
    offer = policy.predict(dst.update([["inform", "hotel", "area", "north"]]))
    name = next(value for _, _, slot, value in offer if slot == "name")
    state = dst.update([["inform", "hotel", "name", name], ["inform", "hotel", "area", "east"]])
    assert "nooffer" not in {act[0] for act in policy.predict(state)}
    policy.init_session()
    assert "nooffer" in {act[0] for act in policy.predict(state)}


def test_uncertainty_vectorizer_reads_confidences(training_dependencies):
    from convlab.policy.vector.vector_uncertainty import VectorUncertainty

    tracker, vectorizer = TripPyDST(return_belief_state_probs=True), VectorUncertainty()
    empty_vector, _ = vectorizer.state_vectorize(tracker.state)
    assert set(empty_vector) == {0, 1}
    state = tracker.update("I need a hotel in the north, not too pricey")
    confidences = [change["confidence"] for change in tracker.info_dict["changes"].values()]
    belief_vector, _ = vectorizer.vectorize_belief_state(state, {})
    assert sorted(belief_vector[belief_vector > 0]) == sorted(confidences)
    assert 0 < min(confidences) < 1
    assert min(confidences) in vectorizer.state_vectorize(state)[0]
