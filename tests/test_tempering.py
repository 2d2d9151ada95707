"""Parallel tempering."""

import pickle

import numpy as np
import pytest
from barriers import GLASS, MIXTURE, SPINS, assert_near, glass, on_the_right, pair_of_particles
from spin_formulas import enumerated, ring_energy
from support import assert_same_draws, contents, interrupt

import nrmc_rs as nr

ENDS = [GLASS, GLASS.at_temperature(2)]
LADDER = {t: GLASS.at_temperature(t) for t in (0.5, 0.8, 1.2, 2)}


def assert_same(a, b):
    assert list(a) == list(b)
    for key in a:
        assert_same_draws(a[key], b[key])
    np.testing.assert_equal((a.round_trips, a.free_energy.mean), (b.round_trips, b.free_energy.mean))


@pytest.fixture(scope="module")
def tuned():
    return nr.parallel_tempering(ENDS, rungs="auto", draws=3000, seed=1)


def test_a_cold_glass_matches_enumeration(tuned):
    log_z, energy = np.transpose([glass(temperature) for temperature in tuned])
    assert_near(tuned.estimate("energy"), energy, 0.03)
    assert_near(tuned.free_energy, log_z[-1] - log_z, 0.03)
    assert_near(tuned.anneal_log_z(), log_z, 0.03)
    assert_near(tuned[0.15].estimate("magnetization"), glass(0.15, SPINS.mean(axis=1))[1], 0.005)


def test_a_tuned_ladder_has_even_swap_rates(tuned):
    assert isinstance(tuned, nr.Scan)
    assert list(tuned) == tuned.temperatures.tolist() == [trace.model.temperature for trace in tuned.values()]
    assert np.ptp(tuned.swap_rates) < 0.1 < 0.55 < tuned.swap_rates.mean() < 0.7
    # Syed et al., for configurations that are drawn afresh between swaps.
    ideal = 3000 * tuned[2].interval / tuned.swap_every / (2 + 2 * (1 / tuned.swap_rates - 1).sum())
    assert 0.8 < tuned.round_trips.mean() / ideal < 1.1
    assert pickle.loads(pickle.dumps(tuned))[0.15].model == GLASS


def test_reweighting_between_rungs(tuned):
    found = tuned.reweight("energy", [0.2, 0.6, 3.0])
    assert found.reliable.tolist() == [True, True, False]
    assert np.all(abs(found.mean - [glass(t)[1] for t in (0.2, 0.6, 3)]) < 4 * found.error)
    assert found.error[:2].max() < 0.02


def test_even_and_odd_in_turn_make_more_round_trips():
    turn, coin = (
        nr.parallel_tempering(ENDS, rungs=32, reversible=one, swap_every=4, interval=40, draws=500, seed=1)
        for one in (False, True)
    )
    assert turn.round_trips.sum() > 3 * coin.round_trips.sum() > 0


@pytest.mark.parametrize("sampler", [None, nr.ForwardEventChain(), nr.Metropolis()], ids=str)
def test_the_weights_of_modes_that_a_plain_chain_gets_wrong(sampler):
    assert not on_the_right(nr.sample(MIXTURE, sampler, seed=1)).any()
    ends = [MIXTURE.at_temperature(100), MIXTURE]
    tempered = nr.parallel_tempering(ends, sampler, rungs=6, draws=1500, interval=30, seed=1)
    assert_near(tempered[1].estimate(on_the_right), 0.75, 0.02)


def test_event_chains_stay_exact_with_a_swap_after_every_sweep():
    ladder = {t: nr.XY(nr.NearestNeighbor(8), t) for t in (0.4, 0.6, 1.0)}
    tempered = nr.parallel_tempering(ladder, nr.EventChain(), swap_every=1, draws=20_000, seed=1)
    assert_near(tempered.estimate("energy"), [ring_energy(8, t, 2) for t in ladder], 0.015)


def test_rungs_may_differ_in_more_than_their_temperatures():
    ladder = {field: nr.Ising(GLASS.couplings, 1 + field, field) for field in (0.0, 0.3, 0.6)}
    tempered = nr.parallel_tempering(ladder, seed=1, draws=3000)
    exact = [enumerated(GLASS.couplings.matrix(), 1 + field, field) for field in ladder]
    log_z = np.array(
        [np.log(np.exp(-one[1] / (1 + field)).sum()) for field, one in zip(ladder, exact, strict=True)]
    )
    assert_near(tempered.estimate("magnetization"), [w @ s.mean(axis=1) for s, _, w in exact], 0.004)
    assert_near(tempered.free_energy, log_z[-1] - log_z, 0.02)


def test_each_rung_of_particles_has_its_own_pressure():
    ladder = {t: pair_of_particles(t)[0] for t in (0.4, 1.0)}
    tempered, apart = (run(ladder, draws=10_000, seed=1) for run in (nr.parallel_tempering, nr.scan))
    assert_near(
        tempered.free_energy,
        -np.log([pair_of_particles(t)[2].sum() for t in ladder]) + np.log(pair_of_particles(1)[2].sum()),
        0.01,
    )
    a, b = tempered.estimate("pressure"), apart.estimate("pressure")
    assert np.all(abs(a.mean - b.mean) < 4 * np.hypot(a.error, b.error))
    assert a.error.max() < 0.005


def test_threads_inside_a_ladder_change_no_bit():
    ladder = [nr.XY(nr.NearestNeighbor((16, 16)), t) for t in (1.0, 1.05, 1.1, 1.15)]
    options = {"replicas": 1, "draws": 20, "warmup": 100, "seed": 1, "observe": ["energy", np.sum]}
    assert_same(*(nr.parallel_tempering(ladder, threads=threads, **options) for threads in (1, 3)))


@pytest.mark.parametrize("rungs", [None, 5])
def test_a_checkpoint_resumes_and_extends(rungs, tmp_path):
    models, options = (LADDER if rungs is None else ENDS), {"rungs": rungs, "replicas": 2}
    kept = {"checkpoint": tmp_path / "run", "checkpoint_every": 0.003, **options}
    seed = nr.parallel_tempering(models, draws=5, seed=3, **kept).seed
    error, delay = interrupt(lambda: nr.parallel_tempering(models, draws=10**6, **kept), 0.3)
    draws = 50 + next(iter(error.trace.values())).draws
    assert delay < 1
    assert_same(
        nr.parallel_tempering(models, draws=draws + 4000, **kept),
        nr.parallel_tempering(models, draws=draws + 4000, seed=seed, **options),
    )
    before = contents(tmp_path / "run")
    with pytest.raises(ValueError, match="swap_every"):
        nr.parallel_tempering(models, swap_every=3, **kept)
    assert contents(tmp_path / "run") == before


def test_a_ladder_goes_on_from_another():
    frozen, options = [GLASS.at_temperature(t) for t in (1e-4, 2e-4)], {"interval": 1, "draws": 1}
    first = nr.parallel_tempering(frozen, warmup=100, seed=1, **options)
    second = nr.parallel_tempering(frozen, initial=first, warmup=0, seed=2, **options)
    np.testing.assert_array_equal([one.last for one in second.values()], [one.last for one in first.values()])


def test_a_ladder_that_does_not_connect_is_unreliable(tmp_path):
    ladder = [nr.XY(nr.NearestNeighbor((8, 8)), t) for t in (0.2, 5.0)]
    tempered = nr.parallel_tempering(ladder, warmup=100, seed=1)
    assert not tempered.free_energy.reliable.any()
    assert not tempered.estimate("energy").reliable.any()
    assert "round trips" in repr(tempered.summary())
    tempered[0].save(tmp_path / "rung")
    assert not nr.Trace.load(tmp_path / "rung").jackknife(abs, "energy").reliable


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ([GLASS, nr.Ising(nr.NearestNeighbor(9), 1)], {}, "one size"),
        ([GLASS, nr.XY(GLASS.couplings, 1)], {}, "one kind"),
        ([nr.Particles(8, 0.1), nr.Particles(8, 0.2)], {}, "one box"),
        ([nr.HardDisks(8, 0.1)] * 2, {}, "energy"),
        ([GLASS], {}, "2 to 1024 models"),
        ([*ENDS, GLASS], {}, "in order"),
        ([GLASS, nr.Ising(GLASS.couplings, 2)], {"rungs": 4}, "nothing but their temperatures"),
        ([GLASS, GLASS], {"rungs": 4}, "both ends"),
        (ENDS, {"rungs": 1}, "rungs must"),
        (ENDS, {"swap_every": 0}, "swap_every"),
        (ENDS, {"rungs": 4, "observe": "enrgy"}, "Did you mean 'energy'"),
        (ENDS, {"initial": SPINS[:3]}, "one for each"),
    ],
)
def test_a_ladder_that_is_refused(models, options, cause):
    with pytest.raises(ValueError, match=cause):
        nr.parallel_tempering(models, **options)


def test_water_keeps_its_kelvin():
    warm = nr.water(8, density=0.2).at_temperature(350)
    assert warm == nr.water(8, density=0.2, temperature=350)
    assert warm._core.temperature() == pytest.approx(350 * 0.0019872043)
