import re
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import trafficgym
from trafficgym import Policy, plugins
from trafficgym.learn.acting import torch_threads

ARTERIAL = trafficgym.load("arterial")
SHORT = {"duration": 200}
evaluate = partial(trafficgym.evaluate, seeds=[4], **SHORT)


@pytest.fixture(autouse=True)
def one_thread():
    with torch_threads(1):
        yield


def metrics(evaluation, name=None):
    return [r.metrics.as_dict() for r in evaluation.of(name or evaluation.controllers[0].name)]


def hashed(observations, masks):
    """An allowed action that depends on all that it sees."""
    turn = np.rint(100 * observations).sum(1, keepdims=True)
    return (masks * (1 + (turn + np.arange(masks.shape[1])) % 7)).argmax(1)


def by_hand(act, scenario=ARTERIAL, **options):
    env = trafficgym.batched_env(scenario, **SHORT, **options)
    (observations, info), truncated = env.reset(seed=4), [False]
    while not truncated[0]:
        actions = act(observations[0], info["action_mask"][0])
        observations, _, _, truncated, info = env.step(actions[None])
    return [env.traffic(0).metrics().as_dict()]


def test_unlike_policies_keep_their_options_and_share_the_rules():
    own = {
        "counts": {"observation": "counts", "decision": 10},
        "timed": {"action": "duration", "durations": (5, 25), "sensor_noise": 0.3},
        "raw": {"observation": lambda readings: readings.queue, "action": "advance"},
        "wide": {"padding": (20, 6), "observation": "bands"},
        "cells": {"observation": "cells", "cells": 5, "penetration": 0.5, "sensor_delay": 3},
    }
    policies = {name: Policy(hashed, demand=(2, 3), **options) for name, options in own.items()}
    result = evaluate(ARTERIAL, policies | {"base": "actuated"}, observation="pressure")
    assert [each.name for each in result.controllers] == [*own, "base"]
    shared = {"observation": "pressure", "decision": 10}
    for name, options in own.items():
        assert metrics(result, name) == by_hand(hashed, **shared | options)
    assert metrics(result, "base") == metrics(evaluate(ARTERIAL, "actuated", decision=10))
    assert "cells has its own penetration=0.5, sensor_delay=3." in result.caption
    assert "base is actuated" in result.caption and policies["raw"].name == "hashed"


def test_rules_and_signals_that_cannot_be_shared_are_refused_until_they_are_given():
    slow, fast = Policy(hashed, decision=10), Policy(hashed, decision=2)
    with pytest.raises(ValueError, match="different rules"):
        evaluate(ARTERIAL, [slow, fast])
    assert evaluate(ARTERIAL, [slow, fast], decision=4).options["decision"] == 4
    assert evaluate(ARTERIAL, [slow, Policy(hashed, decision=10, dt=0.5)]).results
    one, two = (Policy(hashed, signals=["J2"], background=name) for name in ("plan", "sotl"))
    assert "control of J2 with sotl" in evaluate(ARTERIAL, [two, "cycle"]).caption
    with pytest.raises(ValueError, match="give background= for all"):
        evaluate(ARTERIAL, [one, two, "cycle"], signals=["J2"])


def test_the_sensors_of_a_comparison_bind_a_policy_but_its_reward_binds_nothing():
    policy = Policy(hashed, penetration=0.9, reward={"elsewhere": "queue"})
    result = evaluate(ARTERIAL, policy, penetration=0.2)
    assert metrics(result) == by_hand(hashed, penetration=0.2) != by_hand(hashed, penetration=0.9)


def test_everybody_takes_over_from_one_warm_up():
    policy = Policy(hashed, warmup=30, background="cycle")
    result = evaluate(ARTERIAL, [policy, "sotl"], warmup=100)
    assert metrics(result) == by_hand(hashed, warmup=100, background="cycle")
    alone = evaluate(ARTERIAL, "sotl", warmup=100, background="cycle")
    assert metrics(result, "sotl") == metrics(alone)


def test_a_policy_may_time_greens():
    def timed(observations, masks):
        return np.sin(observations.sum(1))

    result = evaluate(ARTERIAL, [Policy(timed, action="continuous"), Policy(hashed), "sotl"])
    assert metrics(result) == by_hand(timed, action="continuous")


def test_tuned_baselines_keep_their_keys():
    named = {"cycle": "cycle", "again": "cycle", "fixed": "cycle:30"}
    result = evaluate("intersection", named, tune=True, quiet=True)
    (found,) = result.tuning.chosen.values()
    assert metrics(result, "cycle") == metrics(result, "again")
    assert metrics(result, "cycle") == metrics(evaluate("intersection", str(found)))
    assert f"cycle is {found}, again is {found}, fixed is cycle:30." in result.caption


class Remembering:
    def __init__(self):
        self.total = 0

    def __call__(self, observations, masks):
        self.total = self.total + observations
        return hashed(self.total, masks)


class Resetting(Remembering):
    reset = Remembering.__init__


@pytest.mark.parametrize(
    "policy", [Policy(Remembering), Policy(Resetting()), Policy(Remembering, batched=True)]
)
def test_a_policy_with_memory_starts_each_episode_afresh(policy):
    assert metrics(evaluate(ARTERIAL, policy, seeds=[9, 1, 4]))[2:] == by_hand(Remembering())


def untrained(kind, env):
    """With large weights, so that its actions depend on what it sees."""
    model = kind("MlpLstmPolicy" if kind is RecurrentPPO else "MlpPolicy", env, seed=0)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.5 if weights.ndim > 1 else 0.01)
    return model


def in_its_env(model):
    env, state, dones = model.get_env(), None, [False]
    env.seed(4)
    observations = env.reset()
    while not dones[0]:
        more = {}
        if isinstance(model, MaskablePPO):
            more["action_masks"] = np.stack(env.env_method("action_masks"))
        actions, state = model.predict(observations, state, deterministic=True, **more)
        observations, _, dones, infos = env.step(actions)
    return [infos[0]["metrics"]]


ENVS = {
    "padded": partial(trafficgym.sb3_vec_env, ARTERIAL, min_green=15, **SHORT),
    **{
        kind: partial(
            gymnasium.make, f"trafficgym/{kind}-v0", scenario=ARTERIAL, min_green=15, **SHORT
        )
        for kind in ("Signal", "Network")
    },
}


@pytest.mark.parametrize(
    ("kind", "env"),
    [(kind, env) for kind in (MaskablePPO, RecurrentPPO) for env in ENVS]
    + [(DQN, "Signal"), (PPO, "padded")],
)
def test_a_model_plays_as_in_the_environment_that_its_spaces_tell(kind, env):
    model = untrained(kind, ENVS[env]())
    expected, model.env = in_its_env(model), None
    result = evaluate(ARTERIAL, [model, "actuated"], seeds=[0, 4], min_green=15)
    assert metrics(result, kind.__name__)[1:] == expected
    assert ("control of" in result.caption) == (env == "Signal")
    together = evaluate(ARTERIAL, Policy(model, batched=True), seeds=[0, 4], min_green=15)
    assert metrics(together)[1:] == expected


@pytest.mark.parametrize("env", ENVS)
def test_so_does_one_with_continuous_actions(env):
    options = {"action": "continuous", "observation": "cells", "cells": 4}
    model = untrained(PPO, ENVS[env](**options))
    expected, model.env = in_its_env(model), None
    assert metrics(evaluate(ARTERIAL, Policy(model, min_green=15, **options))) == expected


def test_a_model_keeps_the_signal_and_the_padding_that_it_was_trained_with():
    one = untrained(PPO, ENVS["Signal"](signal="J4"))
    with pytest.warns(UserWarning, match="trained with min_green=15"):
        assert "control of J4" in evaluate(ARTERIAL, [one, "plan"]).caption
    several = untrained(MaskablePPO, trafficgym.sb3_vec_env([ARTERIAL, "intersection"], 2, **SHORT))
    assert several.observation_space != ENVS["padded"]().observation_space
    assert metrics(evaluate(ARTERIAL, several)) == in_its_env(several)


def test_models_of_different_signals_share_a_table_only_without_baselines():
    models = {name: untrained(PPO, ENVS[name](min_green=5)) for name in ("Signal", "Network")}
    result = evaluate(ARTERIAL, models)
    assert all(metrics(result, name) == in_its_env(model) for name, model in models.items())
    assert "Signal controls only J" in result.caption
    with pytest.raises(ValueError, match="give signals= for all"):
        evaluate(ARTERIAL, models | {"base": "plan"})
    everywhere = [f"J{i}" for i in range(5)]
    assert len(evaluate(ARTERIAL, models | {"base": "plan"}, signals=everywhere).results) == 3


def test_observations_are_normalised_as_in_training(tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("trafficgym/Signal-v0", **SHORT)]))
    model = untrained(partial(PPO, n_steps=64, n_epochs=1), env).learn(64)
    env.training = False
    assert metrics(evaluate("intersection", model)) == in_its_env(model)
    model.save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model")
    with pytest.raises(ValueError, match="normalised observations"):
        evaluate("intersection", loaded)
    assert metrics(evaluate("intersection", Policy(loaded, normalize=env))) == in_its_env(model)


def test_a_model_that_fits_nothing_is_told_what_fits():
    sizes = [ENVS[kind]().observation_space.shape[0] for kind in ENVS]
    with pytest.raises(
        ValueError, match=r"\(4,\).*padded.*{}.*signal.*{}.*network.*{}".format(*sizes)
    ):
        evaluate(ARTERIAL, PPO("MlpPolicy", "CartPole-v1"))
    model = untrained(PPO, trafficgym.sb3_vec_env(ARTERIAL, observation="counts+exits", **SHORT))
    assert model.observation_space.shape == (sizes[0],)
    with pytest.raises(ValueError, match=re.escape("Policy(model, observation='counts+exits')")):
        evaluate(ARTERIAL, model)
    expected, model.env = in_its_env(model), None
    with pytest.raises(ValueError, match="in size or bounds"):
        evaluate(ARTERIAL, model)
    assert metrics(evaluate(ARTERIAL, Policy(model, observation="counts+exits"))) == expected


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda o, m: m, r"expected actions of the shape \(5,\), not \(5, \d\)"),
        (lambda o, m: None, r"expected actions of the shape \(5,\), not \(\)"),
        (lambda o, m: np.full(5, np.nan), "expected actions that are whole numbers.*nan"),
        (lambda o, m: [0, 0, -1, 0, 0], "signal 'J2': the action is -1, expected 0 to"),
    ],
)
def test_bad_actions_name_the_policy_and_what_was_expected(act, message):
    with pytest.raises(ValueError, match=f"policy 'mine': {message}"):
        evaluate(ARTERIAL, {"mine": Policy(act)})


def test_other_misuse():
    with pytest.raises(TypeError, match="load_policy"):
        Policy("runs/cologne")
    with pytest.raises(TypeError, match=r"goes in trafficgym\.Policy"):
        evaluate(ARTERIAL, hashed)
    with pytest.raises(ValueError, match="unknown action"):
        Policy(hashed, action="colour")
    with pytest.raises(ValueError, match="a name as each"):
        evaluate(ARTERIAL, {3: "plan"})
    with pytest.raises(ValueError, match="not a training run"):
        trafficgym.load_policy("nowhere")


def test_a_model_and_a_function_play_alike_in_sumo():
    pytest.importorskip("libsumo")
    options = {"observation": lambda readings: readings.vehicles, "duration": 60}
    model = untrained(MaskablePPO, ENVS["Network"](**options))

    def act(observations, masks):
        return model.predict(observations.ravel(), action_masks=masks, deterministic=True)[0]

    both = {name: Policy(it, **options) for name, it in (("model", model), ("function", act))}
    result = evaluate(ARTERIAL, both, backend="sumo", duration=60, min_green=15)
    assert metrics(result, "model") == metrics(result, "function")
    assert metrics(result)[0]["gridlocked"] is None  # as only another simulator leaves it


def test_a_saved_run_is_a_policy():
    policy = trafficgym.load_policy("pretrained")
    noisy = trafficgym.load_policy("pretrained", sensor_noise=1.0)
    result = evaluate(ARTERIAL, {"a": policy, "b": "pretrained", "c": noisy})
    assert isinstance(policy, Policy) and policy.options["observation"] == "bands+exits"
    assert metrics(result, "a") == metrics(result, "b") != metrics(result, "c")


def test_policies_are_rendered_from_python_and_from_a_plugin(cli, tmp_path, monkeypatch):
    policy, out = Policy(hashed, observation="counts"), tmp_path / "a.html"
    named = {"my agent": policy, "base": "actuated"}
    traffic = trafficgym.render(ARTERIAL, named, out=out, seconds=200, seed=4)["my agent"]
    assert [traffic.metrics().as_dict()] == by_hand(hashed, observation="counts")
    assert "my agent" in out.read_text()
    monkeypatch.setitem(plugins.CONTROLLERS, "mine", policy)
    assert (
        cli("render", "arterial", "-c", "mine", "--start", 20, "--out", tmp_path / "a.png")[0] == 0
    )


@pytest.mark.parametrize(
    "reward", ["queue", ["delay", "throughput"], lambda readings: -readings.vehicles.sum(1)]
)
def test_a_baseline_earns_what_an_agent_that_follows_it_does(reward):
    options = {
        "reward": reward,
        "neighbour_share": 0.3,
        "signals": ["J2", "J3"],
        "warmup": 50,
        **SHORT,
    }
    env = trafficgym.batched_env(ARTERIAL, 2, max_red=30, **options)
    env.reset(seed=0)
    earned = np.stack([env.step(env.actions_of("sotl"))[1] for _ in range(40)], 1)
    rewards = trafficgym.rewards_of(ARTERIAL, "sotl", seeds=2, max_red=30, **options)
    assert rewards.shape[:3] == (2, 40, 2) and rewards == pytest.approx(earned)


@pytest.mark.parametrize("controller", ["plan", "actuated:20@1"])
def test_so_does_one_that_no_agent_could_follow(controller):
    rewards = trafficgym.rewards_of("intersection", controller, seeds=1, reward="throughput")
    simulation = trafficgym.Simulation("intersection", controller)
    simulation.run()
    ((passed, _),) = simulation.signal_delays().values()
    assert 5 * rewards.sum() == pytest.approx(passed) and passed > 1000


def test_the_report_draws_baselines_beside_learning_curves(tmp_path):
    scenario = trafficgym.load("intersection", end=200)
    run = trafficgym.train(scenario=scenario, steps=300, slots=4, out=tmp_path / "r", quiet=True)
    mine = Policy(hashed, curve={0: -90, 1000: -40}, reward="queue", duration=100)
    result = trafficgym.evaluate(scenario, {"run": run, "mine": mine, "base": "sotl"}, seeds=2)
    saved, own, base = result.controllers
    reward, delay = saved.curves(scenario, [0, 1], [base])
    validation = [1_000_000, 1_000_001]
    earned = trafficgym.rewards_of(scenario, "sotl", seeds=validation)
    assert reward.levels == {"base": pytest.approx(earned.sum(1).mean())}
    judged = trafficgym.evaluate(scenario, "sotl", seeds=validation)
    assert delay.levels["base"] == pytest.approx(judged.values("sotl", "mean_delay").mean())
    assert saved.curves(ARTERIAL, [0], [base])[0].levels == {}
    earned = trafficgym.rewards_of(scenario, "sotl", seeds=2, reward="queue", duration=100)
    assert own.curves(scenario, [0, 1], [base])[0].levels == {"base": earned.sum(1).mean()}
    trafficgym.report(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("Dashed lines") == 2
