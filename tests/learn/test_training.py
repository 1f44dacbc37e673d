import os
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import trafficgym
from trafficgym import ScenarioError, plugins
from trafficgym.envs.spaces.observations import MINUTES
from trafficgym.learn import Junction
from trafficgym.learn.config import Config, read_config
from trafficgym.learn.ppo import PhasePolicy, PPOAgent, PPOSettings
from trafficgym.learn.runs import Run

ROOT = Path(__file__).parents[2]
QUICK = {"steps": 3000, "slots": 16, "validations": 1, "validation_seeds": 1, "quiet": True}
SHORT = trafficgym.load("grid-1x2").until(300)
LONG_GREEN, SHORT_GREEN = 110, 30  # s


def weights(folder):
    with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


class Timer(PhasePolicy):
    """Gives the main road `green` seconds, and the side street as few as it may."""

    def _build(self, lr_schedule):
        super()._build(lr_schedule)
        self.register_buffer("green", torch.zeros(()))

    def _predict(self, observation, deterministic=False):
        seen = Junction.of(observation, self.scorer.layout)
        age = seen.signal[:, self.scorer.layout.signal_names.index("age")] / MINUTES
        return (seen.is_target[:, 0] * (age > self.green)).long()


class Scripted(PPOAgent):
    """Its policy is one timer for 2,500 steps, and then another."""

    greens = ()

    def build(self, env, seed):
        sizes = {"layout": env.unwrapped.layout, "width": 4}
        model = PPO(Timer, env, n_steps=64, policy_kwargs=sizes, seed=seed, device="cpu")

        def train():
            model.policy.green.fill_(self.greens[model.num_timesteps > 2500])
            model._n_updates += 1

        model.train = train
        return model


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trafficgym.train(
        steps=250_000, validations=3, out=tmp_path_factory.mktemp("run"), quiet=True
    )


def test_a_short_training_beats_cycle_on_unseen_seeds(trained):
    best, cycle = trafficgym.evaluate("intersection", [trained, "cycle"], seeds=3).summary()
    assert best.controller == str(trained)
    assert best.delay.mean < 0.7 * cycle.delay.mean


def test_a_run_holds_its_config_curve_logs_and_best_weights(trained):
    run = Run(trained)
    assert run.config.resolved().settings["gamma"] == 0.95
    assert list(trained.glob("tensorboard/events.*"))
    again = trafficgym.evaluate("intersection", trained, seeds=[1_000_000, 1_000_001]).summary()[0]
    kept = max(run.curve(), key=lambda row: row["validation_return"])
    assert again.delay.mean == pytest.approx(kept["score"])


def test_one_set_of_weights_fits_other_junctions(trained):
    rows = trafficgym.evaluate(
        trafficgym.load("town-3").until(600), [trained, "random"], seeds=2
    ).summary()
    assert [row.controller for row in rows] == [str(trained), "random"]


def test_the_report_shows_the_learning_curve(trained, tmp_path, cli):
    assert (
        cli(
            "evaluate", "intersection", "-c", trained, "--seeds", 1, "--report", tmp_path / "r.html"
        )[0]
        == 0
    )
    assert "<h2>Learning</h2>" in (tmp_path / "r.html").read_text()


def test_a_budget_in_steps_is_repeatable_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, other = (
        trafficgym.train(scenario=[SHORT, "intersection"], seed=seed, **QUICK) for seed in (0, 0, 1)
    )
    assert len({first, second, other}) == 3
    assert np.array_equal(weights(first), weights(second))
    assert not np.array_equal(weights(first), weights(other))
    with pytest.raises(ValueError, match="is not empty"):
        trafficgym.train(out=first, **QUICK)


def test_loading_a_run_unpickles_nothing(trained, tmp_path):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "boom"),)

    (tmp_path / "config.yaml").write_bytes((trained / "config.yaml").read_bytes())
    np.savez(tmp_path / "weights.npz", weight=np.array([Bomb()], object))
    with pytest.raises(ValueError, match="plain arrays"):
        trafficgym.evaluate("intersection", tmp_path)
    assert not (tmp_path / "boom").exists()


def test_the_kept_weights_are_those_that_earn_most_not_those_with_least_delay(
    tmp_path, monkeypatch
):
    """Validation meets a policy that starves the side street, and one that serves it often."""
    monkeypatch.setitem(plugins.AGENTS, "scripted", Scripted)
    keys = QUICK | {"agent": "scripted", "steps": 3200, "validations": 2}
    for weight, kept in ((0, LONG_GREEN), (100, SHORT_GREEN)):
        for greens in ((LONG_GREEN, SHORT_GREEN), (SHORT_GREEN, LONG_GREEN)):
            monkeypatch.setattr(Scripted, "greens", greens)
            out = tmp_path / f"{weight}-{greens[0]}"
            trafficgym.train(scenario="major-minor", env={"starvation": weight}, out=out, **keys)
            curve = dict(zip(greens, Run(out).curve(), strict=True))
            assert curve[LONG_GREEN]["score"] < curve[SHORT_GREEN]["score"]
            assert curve[LONG_GREEN]["longest_wait"] > curve[SHORT_GREEN]["longest_wait"]
            assert np.load(out / "weights.npz")["green"] == kept


@pytest.mark.parametrize("reward", ["waiting", "queue", "pressure", "throughput"])
def test_the_validation_return_is_the_configured_reward(reward, tmp_path):
    env = {"reward": reward, "starvation": 3, "neighbour_share": 0.5}
    run = Run(trafficgym.train(scenario=SHORT, env=env, out=tmp_path, **QUICK))
    plain = trafficgym.sb3_vec_env(SHORT, **run.config.options(training=False))
    model = run.config.make_agent().build(plain, 0)
    run.load_weights(model)
    plain.seed(1_000_000)
    observations, total = plain.reset(), 0
    for _ in range(60):
        observations, rewards, *_ = plain.step(model.predict(observations, deterministic=True)[0])
        total += rewards.mean()
    assert run.curve()[-1]["validation_return"] == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("steps", [600, 3000])
def test_the_bar_ends_on_the_final_figures(steps, tmp_path, capsys):
    for resume in (False, True):
        keys = QUICK | {"steps": steps, "quiet": False, "resume": resume}
        (last,) = Run(trafficgym.train(scenario=SHORT, out=tmp_path, **keys)).curve()
        shown = capsys.readouterr().err
        assert "100%" in shown
        assert f" {last['steps']:,} steps, best delay {last['score']:.1f} s" in shown


def test_a_budget_too_short_for_an_update_is_noted(tmp_path):
    with pytest.warns(UserWarning, match="nothing was learnt"):
        trafficgym.train(scenario=SHORT, out=tmp_path, **QUICK | {"steps": 20})


@pytest.mark.parametrize("name", ["ppo", "idqn", "presslight", "mplight", "colight"])
def test_each_agent_is_built_on_its_device(name):
    """Every build of torch has the device `meta`. A tensor that is left on the CPU fails on it."""
    if name != "ppo":
        plugins.load_plugin(ROOT / "agents" / f"{name}.py")
    config = Config(agent=name)
    agent = config.make_agent()
    agent.device = "meta"
    env = agent.wrap(trafficgym.sb3_vec_env(SHORT, **config.options(training=True)))
    policy = agent.build(env, 0).policy
    assert {weight.device.type for weight in policy.state_dict().values()} == {"meta"}
    if name != "idqn":  # its shapes depend on values, which this device lacks
        assert policy._predict(torch.as_tensor(env.reset(), device="meta"), True).shape == (2,)


@pytest.mark.parametrize("device", ["cpu", "auto", "cuda"])
@pytest.mark.parametrize("as_setting", [False, True])
def test_a_run_trains_on_its_device_and_plays_on_the_cpu(device, as_setting, tmp_path):
    keys = QUICK | ({"settings": {"device": device}} if as_setting else {"device": device})
    if device == "cuda" and not torch.cuda.is_available():
        with pytest.raises(ValueError, match="the device 'cuda' is not available"):
            trafficgym.train(scenario=SHORT, out=tmp_path / "run", **keys)
        assert not (tmp_path / "run").exists()
        return
    run = Run(trafficgym.train(scenario=SHORT, out=tmp_path, **keys))
    assert run.config.device == device
    (row,) = trafficgym.evaluate(SHORT, tmp_path, seeds=[1_000_000]).rows()
    assert row["mean_delay"] == pytest.approx(run.curve()[-1]["score"])


@pytest.mark.parametrize("name", ["idqn", "presslight", "mplight", "colight"])
def test_each_research_agent_trains_and_needs_its_plugin(name, tmp_path):
    plugins.load_plugin(ROOT / "agents" / f"{name}.py")
    settings = {"buffer": 20_000, "target_period": 20, "minibatch": 64, "learning_rate": 0.003}
    options = QUICK | {"steps": 12_000, "validations": 3, "settings": settings}
    folder = trafficgym.train(
        ROOT / "configs" / f"{name}.yaml", scenario=SHORT, out=tmp_path, **options
    )
    assert trafficgym.evaluate(SHORT, [folder, "random"], seeds=2).summary()[0].controller == str(
        folder
    )
    del plugins.AGENTS[name]
    with pytest.raises(ValueError, match=f"--plugin agents/{name}.py"):
        trafficgym.evaluate(SHORT, folder)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("minuts: 1", "minuts"),
        ("env: {rewrd: queue}", "rewrd"),
        ("settings: {gama: 0.9}", "gama"),
        ("env: {reward: os.system}", "os.system"),
        ("minutes: 1\nsteps: 5", "not both"),
        ("version: 9", "version 9"),
    ],
)
def test_a_wrong_config_is_a_short_error(text, key, tmp_path, cli):
    (tmp_path / "c.yaml").write_text(text)
    status, _, error = cli("train", tmp_path / "c.yaml", "--out", tmp_path / "run")
    assert (status, len(error.splitlines())) == (2, 1)
    assert key in error
    assert not (tmp_path / "run").exists()


def test_the_default_config_is_the_default_and_all_configs_parse():
    assert read_config(ROOT / "configs" / "default.yaml").resolved() == Config().resolved()
    assert all(
        read_config(path).scenarios
        for path in ROOT.glob("configs/*.yaml")
        if "sweep" not in path.name
    )


def test_a_scenario_without_signals_cannot_be_trained(tmp_path):
    with pytest.raises(ScenarioError, match="no signal"):
        trafficgym.train(scenario="ring", out=tmp_path)


def test_the_pretrained_policy_beats_max_pressure_on_towns_that_it_has_not_seen():
    """On one town alone, and a saturated one above all, the seed can decide."""
    ratios = []
    for town in range(9001, 9006):
        table = trafficgym.evaluate(f"town-{town}", ["pretrained", "max-pressure"], seeds=1)
        ours, theirs = (result.metrics.mean_delay for result in table.results)
        ratios.append(ours / theirs)
    assert sorted(ratios)[-2] < 0.95 and max(ratios) < 1.3


def test_patience_gives_up_an_old_green_only_for_someone_who_waits():
    env = trafficgym.sb3_vec_env("intersection")
    policy = PPOAgent(PPOSettings(patience=60)).build(env, 0).policy
    policy.scorer.score.data[:] = 0  # all phases tie, so it keeps the first
    rows = torch.zeros(4, *env.observation_space.shape)
    lanes, phases, signal, _ = env.layout.split(rows)
    phases[:, 0, env.layout.phase_features.index("is_target")] = phases[:, :, -1] = 1
    phases[3, 1:, -1] = 0  # no change is allowed
    signal[:, 0] = torch.tensor([2, 0.5, 2, 2])  # minutes
    lanes[:, 0, env.layout.lane_features.index("longest_wait")] = torch.tensor([2, 2, 0.5, 2])
    assert policy.predict(rows.numpy(), deterministic=True)[0].tolist() == [1, 0, 0, 0]
