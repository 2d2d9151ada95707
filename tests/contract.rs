//! What every model and sampler pair of the catalogue promises about its chain. `test_contract.py` goes over
//! the same list through the public calls.

use nrmc::catalog::{Pair, pairs};
use nrmc::{Chain, Error, Run, Settings, Stop, Streams, Trace, drive, sample};

fn build(pair: &Pair, seed: u64) -> Box<dyn Chain> {
    pair.model.chain(&pair.sampler, None, &Streams::new(seed, "", 0), &Stop::default()).unwrap()
}

/// Advances by `sweeps` in calls of about `budget` proposals.
fn advance(chain: &mut dyn Chain, mut sweeps: u64, budget: u64) {
    while sweeps > 0 {
        sweeps -= chain.advance(sweeps, budget).unwrap();
    }
}

fn assert_same(a: &Trace, b: &Trace, name: &str) {
    assert!(a.series == b.series && a.last == b.last, "{name}");
    assert_eq!((a.warmup, a.interval), (b.warmup, b.interval), "{name}");
}

#[test]
fn pauses_do_not_change_the_trajectory() {
    for pair in pairs().unwrap() {
        let states = [1, 7, u64::MAX].map(|budget| {
            let mut chain = build(&pair, 1);
            advance(chain.as_mut(), 40, budget);
            (chain.configuration(), chain.integrals(), chain.counters())
        });
        assert!(states[0] == states[1] && states[0] == states[2], "{}", pair.name);
    }
}

#[test]
fn a_state_saved_inside_a_sweep_continues_the_same() {
    for pair in pairs().unwrap() {
        let mut original = build(&pair, 1);
        advance(original.as_mut(), 8, u64::MAX);
        original.tune();
        original.advance(5, 133).unwrap();
        let state = original.save().unwrap();
        let restore = |state| pair.model.restore(&pair.sampler, state, &Stop::default());
        assert!(restore(&state[..state.len() / 2]).is_err(), "{}", pair.name);
        let mut copy = restore(&state).unwrap();
        for chain in [&mut original, &mut copy] {
            advance(chain.as_mut(), 30, u64::MAX);
        }
        assert_eq!(original.save().unwrap(), copy.save().unwrap(), "{}", pair.name);
    }
}

#[test]
fn a_chain_takes_the_configuration_of_another() {
    for pair in pairs().unwrap() {
        let (mut giver, mut taker) = (build(&pair, 1), build(&pair, 2));
        advance(giver.as_mut(), 5, u64::MAX);
        let given = pair.model.admit(&giver.configuration(), &Stop::default()).unwrap();
        taker.set_configuration(&given);
        let taken = taker.configuration();
        assert!(given.values.iter().zip(&taken.values).all(|(a, b)| (a - b).abs() < 1e-12), "{}", pair.name);
        advance(taker.as_mut(), 20, u64::MAX);
        assert_ne!(taker.configuration(), taken, "{}", pair.name);
        pair.model.admit(&taker.configuration(), &Stop::default()).unwrap();
    }
}

#[test]
fn an_interrupted_run_ends_like_an_unbroken_one() {
    let settings =
        Settings { draws: 500, replicas: 3, threads: Some(1), seed: Some(1), ..Settings::default() };
    let mut interruptions = 0;
    for Pair { name, model, sampler } in pairs().unwrap() {
        let run = [Run::new(model.as_ref(), Some(&sampler), "", &settings, &Stop::default()).unwrap()];
        while let Err(error) = drive(&run, &settings, &mut |_| Err(Error::Interrupted)) {
            assert!(matches!(error, Error::Interrupted), "{name}: {error}");
            interruptions += 1;
        }
        let [run] = run;
        let unbroken = sample(model.as_ref(), Some(&sampler), &settings).unwrap();
        assert_same(&run.into_trace().unwrap(), &unbroken, &name);
    }
    assert!(interruptions > 0);
}
