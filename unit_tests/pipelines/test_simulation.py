"""Simulation runs, their reports and failure attribution."""

import json
import random

import pytest
from msgspec.structs import replace

from trippy_dst import InputError, TripPyDST
from trippy_dst.adapters.convlab import SystemRulePolicy
from trippy_dst.cli import main
from trippy_dst.pipelines.simulation import Pipeline, run, simulate, summarise
from trippy_dst.pipelines.simulation.failure_attribution import attribute_failure
from trippy_dst.pipelines.simulation.transcript import (
    DialogueResult,
    SimulatedTurn,
    read_transcripts,
    write_transcripts,
)
from unit_tests.helpers.with_convlab import prepare_or_skip

prepare_or_skip()

RULE_DST = "convlab.dst.rule.multiwoz.RuleDST"
EMPTY_TURN = SimulatedTurn(
    user_utterance="",
    gold_acts=[],
    gold_state={},
    predicted_acts=[],
    predicted_state={},
    system_utterance="",
    system_acts=[],
)


class TrackerWithoutTrainDay(TripPyDST):
    def update(self, user):
        state = super().update(user)
        state["belief_state"]["train"]["day"] = ""
        return state


class RaisingPolicy(SystemRulePolicy):
    def predict(self, state):
        print("debug output")
        if any(domain == "train" for _, domain, _, _ in state["user_action"]):
            raise RuntimeError("<b>no trains</b>")
        return super().predict(state)


class LegacyNLU:
    def init_session(self):
        pass

    def predict(self, utterance, context):
        return [["Inform", "Hotel", "Price", "cheap"]] if not context[1:] else [["bye", "general", "none", "none"]]


def build_tracker_with_schema(schema):
    raise InputError(f"received schema={schema}")


@pytest.fixture(scope="module")
def transcripts():
    return list(simulate(20, seed=0))


def test_most_dialogues_succeed(transcripts):
    report = summarise(transcripts)
    assert report["complete"] >= report["success"] >= report["strict_success"] >= 0.8
    assert report["ceiling"]["strict_success"] >= 0.85
    lower_bound, upper_bound = report["intervals"]["strict_success"]
    assert 0 < lower_bound < report["strict_success"] <= upper_bound <= 1
    assert len(report["failures"]) == sum(report["blame"].values()) == round(20 * (1 - report["strict_success"]))


def test_result_depends_on_seed_but_not_on_jobs(transcripts, monkeypatch):
    monkeypatch.setattr(run, "DIALOGUES_PER_TASK", 3)
    assert list(simulate(6, seed=0, jobs=2)) == transcripts[:6]
    random_state = random.getstate()
    assert next(simulate(1, seed=1)).goal != transcripts[0].goal
    assert random.getstate() == random_state


def test_local_dask_cluster_gives_same_result(transcripts, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs dask[distributed]")
    from joblib import parallel_config

    monkeypatch.setattr(run, "DIALOGUES_PER_TASK", 2)
    cluster_options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster_options), parallel_config(backend="dask"):
        assert list(simulate(6, seed=0)) == transcripts[:6]


def test_missed_value_is_attributed_to_tracker():
    results = simulate(8, pipeline=Pipeline(tracker=f"{__name__}.TrackerWithoutTrainDay"))
    failed = [transcript for transcript in results if transcript.failure and transcript.failure.cause]
    transcript = next(transcript for transcript in failed if transcript.failure.cause.slot_key == "train-day")
    cause = transcript.failure.cause
    assert (transcript.failure.attribution, cause.kind) == ("tracker", "missed value")
    assert ["train-day" in turn.gold_state for turn in transcript.turns].index(True) + 1 == cause.turn_number


def test_failure_without_divergence_is_attributed_to_policy(transcripts):
    transcript = transcripts[0]
    turns = [replace(turn, predicted_state=turn.gold_state, predicted_acts=turn.gold_acts) for turn in transcript.turns]
    result = DialogueResult(success_by_domain=dict.fromkeys(transcript.goal, False))
    assert attribute_failure(turns, result).attribution == "policy"


@pytest.mark.parametrize(("utterance", "expected"), [("Any Thai restaurant?", "nlg"), ("Any restaurant?", "tracker")])
def test_value_in_utterance_but_not_in_acts_is_attributed_to_nlg(utterance, expected):
    turn = replace(
        EMPTY_TURN,
        user_utterance=utterance,
        predicted_state={"restaurant-food": "thai"},
        system_acts=[["nooffer", "restaurant", "", ""]],
    )
    assert attribute_failure([turn], DialogueResult(success_by_domain={"restaurant": False})).attribution == expected


def test_divergence_that_ends_dialogue_is_cause_for_remaining_domains():
    last_turn = replace(EMPTY_TURN, predicted_state={"hotel-stars": "4"})
    nooffer_turn = replace(last_turn, system_acts=[["nooffer", "hotel", "stars", "4"]])
    result = DialogueResult(success_by_domain={"hotel": True, "taxi": False})
    failure = attribute_failure([nooffer_turn, last_turn], result)
    assert (failure.attribution, failure.cause.turn_number, failure.cause.slot_key) == ("tracker", 1, "hotel-stars")


def test_exception_is_reported_and_run_continues(tmp_path, capsys):
    html_path, transcripts_path = tmp_path / "report.html", tmp_path / "transcripts.jsonl"
    command = ["simulate", "--dialogues", "8", "--jobs", "1", "--policy", f"{__name__}:RaisingPolicy"]
    command += ["--report", str(html_path), "--transcripts", str(transcripts_path), "--json"]
    assert main(command) == 0
    report = json.loads(capsys.readouterr().out)
    assert 0 < report["errors"]["RuntimeError: <b>no trains</b>"] == report["blame"]["error"] < 8
    assert list(report["failures"][0]) == ["id", "blame", "first_departure", "cause", "error", "ceiling_succeeded"]
    records = [json.loads(line) for line in transcripts_path.read_text().splitlines()]
    assert [record["id"] for record in records] == list(range(8))
    assert list(records[0]) == ["id", "goal", "turns", "verdict", "ceiling", "failure"]
    turn = next(turn for record in records for turn in record["turns"])
    assert list(turn) == ["user", "user_acts", "said", "tracked_acts", "tracked", "system", "system_acts"]
    html = html_path.read_text(encoding="utf-8")
    assert "&lt;b&gt;no trains" in html
    assert "<b>no trains" not in html
    assert html.count("<details>") == len(report["failures"])
    assert "<svg" in html
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert html_path.read_text(encoding="utf-8") == html


def test_terminal_report_shows_result_and_ceiling(capsys):
    assert main(["simulate", "--dialogues", "1", "--jobs", "1", "--templates", "auto"]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.strip().startswith("strict success"))
    assert row.count(" to ") == 2


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"dialogues": 0}, "dialogues"),
        ({"seed": -1}, "seed"),
        ({"pipeline": Pipeline(policy="no_such.Policy")}, "no_such.Policy"),
        ({"pipeline": Pipeline(tracker="no_such.Tracker")}, "no_such.Tracker"),
        ({"pipeline": Pipeline(nlu="no_such.NLU")}, "no_such.NLU"),
        ({"pipeline": Pipeline(nlg="builtins.dict")}, "init_session"),
        ({"pipeline": Pipeline(templates="other")}, "manual"),
    ],
)
def test_error_names_invalid_option(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        list(simulate(**options))


def test_rule_dst_without_nlu_receives_gold_acts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", "--dialogues", "8", "--jobs", "1", "--tracker", RULE_DST, "--json"]) == 0
    output = capsys.readouterr()
    report = json.loads(output.out)
    assert (report["errors"], report["settings"]["nlu"]) == ({}, "oracle")
    assert report["strict_success"] >= 0.75
    assert "gold acts" in output.err


def test_rule_dst_tracks_legacy_acts_of_nlu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [transcript] = simulate(1, pipeline=Pipeline(tracker=RULE_DST, nlu=f"{__name__}.LegacyNLU"))
    assert transcript.turns[0].predicted_state == {"hotel-price range": "cheap"}
    assert transcript.turns[1].predicted_acts == [["bye", "general", "", ""]]
    assert (transcript.result.success, transcript.oracle_result.success) == (False, True)


def test_schema_path_is_passed_to_tracker(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tracker = f"{__name__}.build_tracker_with_schema"
    assert main(["simulate", "--dialogues", "1", "--jobs", "1", "--tracker", tracker, "--schema", "schema.json"]) == 1
    assert f"received schema={tmp_path / 'schema.json'}" in capsys.readouterr().err


def test_transcripts_survive_round_trip_with_bom_and_crlf(transcripts, tmp_path):
    path = tmp_path / "transcripts.jsonl"
    write_transcripts(path, transcripts)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_transcripts(path) == transcripts


def test_comparison_pairs_dialogues(transcripts):
    def build_run(outcomes):
        results = [DialogueResult(strict_success=outcome, turn_count=4 if outcome else None) for outcome in outcomes]
        return [replace(transcript, result=result) for transcript, result in zip(transcripts, results, strict=False)]

    comparison = summarise(build_run([True, True, True, False]), build_run([False, False, True, True]))["comparison"]
    assert (comparison["improved"], comparison["regressed"]) == ([0, 1], [3])
    assert comparison["baseline"]["strict_success"] == 0.5
    assert comparison["differences"]["strict_success"] == 0.25
    assert comparison["intervals"]["strict_success"] == pytest.approx([-0.688, 1.0], abs=1e-3)
    assert (comparison["differences"]["turns"], comparison["differences"]["book_rate"]) == (0, None)


def test_compare_option_reports_regressions(transcripts, tmp_path, capsys):
    write_transcripts(tmp_path / "baseline.jsonl", transcripts)
    command = ["simulate", "--dialogues", "8", "--jobs", "1", "--tracker", f"{__name__}.TrackerWithoutTrainDay"]
    command += ["--compare", str(tmp_path / "baseline.jsonl"), "--report", str(tmp_path / "report.html"), "--json"]
    assert main(command) == 0
    comparison = json.loads(capsys.readouterr().out)["comparison"]
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html.count("succeeds in the baseline") == len(comparison["regressed"]) > 0
    assert all("train" in transcripts[dialogue_id].goal for dialogue_id in comparison["regressed"])
    assert "Tracked minus baseline" in html


@pytest.mark.parametrize(
    ("arguments", "suffix", "expected_message"),
    [
        (["--dialogues", "20", "--seed", "1"], "", "use the baseline's seed"),
        (["--dialogues", "21"], "", "has 20 dialogues, but --dialogues is 21"),
        ([], '{"id": 20}', "missing required field `goal`"),
        ([], "not JSON", "line 21"),
    ],
)
def test_unusable_baseline_is_rejected(transcripts, tmp_path, capsys, arguments, suffix, expected_message):
    path = tmp_path / "baseline.jsonl"
    write_transcripts(path, transcripts)
    path.write_text(path.read_text() + suffix)
    assert main(["simulate", "--compare", str(path), *arguments]) == 1
    assert expected_message in capsys.readouterr().err
