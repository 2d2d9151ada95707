//! The one list of model and sampler pairs. The contract tests run over it, so a pair that is listed here is
//! checked for seeding, thread independence, pausing, saving and pickling. Python builds it again from its model's
//! [description](Model::describe), which must be a class's name and its arguments.

use std::sync::Arc;

use crate::{
    Along, Angles, Bias, Bonds, Clusters, Couplings, Density, Dihedrals, EventChain, HardDisks, HardSpheres,
    Heisenberg, Interaction, Ising, LatticeGas, LatticeOptions, Metropolis, Model, Particles, PerPair,
    Preconditioner, Process, Result, Sampler, Stop, Substance, Variant, XY,
};

/// A small instance of a model, and a sampler that fits it.
pub struct Pair {
    /// The names of both, as "model/sampler".
    pub name: String,
    /// The model.
    pub model: Arc<dyn Model>,
    /// The sampler.
    pub sampler: Sampler,
}

/// Every pair.
///
/// # Errors
/// If an instance cannot be built, which is a fault of this library.
pub fn pairs() -> Result<Vec<Pair>> {
    let hard: [(&str, Arc<dyn Model>); 2] = [
        ("hard_disks", Arc::new(HardDisks::new(50, 0.6)?)),
        ("hard_spheres", Arc::new(HardSpheres::new(100, 0.35)?)),
    ];
    let reversible =
        EventChain { variant: Some(Variant::Straight), reversible: true, ..EventChain::default() };
    let variants = Variant::ALL.into_iter().filter(|&variant| variant != Variant::Molecular);
    let mut common: Vec<_> = variants.map(|variant| (variant.name(), variant.into())).collect();
    common.extend([
        ("reversible", Sampler::EventChain(reversible)),
        ("metropolis", Sampler::Metropolis(Metropolis::default())),
    ]);
    let families = [
        (hard.to_vec(), ("molecular_dynamics", Sampler::MolecularDynamics)),
        (soft()?.to_vec(), ("factorized_metropolis", Sampler::FactorizedMetropolis(Metropolis::default()))),
    ];
    let mut pairs = Vec::new();
    for (models, own) in families {
        for &(sampler_name, sampler) in common.iter().chain([&own]) {
            for (name, model) in &models {
                pairs.push(Pair { name: format!("{name}/{sampler_name}"), model: model.clone(), sampler });
            }
        }
    }
    let [(name, model), ..] = soft()?;
    pairs.push(Pair { name: format!("{name}/molecular"), model, sampler: Variant::Molecular.into() });
    pairs.extend(spins()?);
    pairs.extend(densities()?);
    pairs.extend(windows(&pairs)?);
    let gas: Arc<dyn Model> = Arc::new(LatticeGas::new(13, 40)?);
    for (name, sampler) in [
        ("ssep", Sampler::Ssep),
        ("tasep", Sampler::Tasep),
        ("lifted_tasep", Sampler::LiftedTasep { pullback: None }),
    ] {
        pairs.push(Pair { name: format!("lattice_gas/{name}"), model: gas.clone(), sampler });
    }
    Ok(pairs)
}

/// Each way in which a bias enters a move rule.
fn windows(plain: &[Pair]) -> Result<Vec<Pair>> {
    let biases = [
        ("ising/clock", Along::Magnetization),
        ("xy/overrelaxation", Along::Magnetization),
        ("heisenberg/event_chain", Along::Magnetization),
        ("mixture/newtonian", Along::Distance([0, 5])),
        ("gaussian/metropolis", Along::Coordinate(1)),
    ];
    let mut pairs = Vec::new();
    for Pair { name, model, sampler } in plain {
        if let Some((&(_, along), thermal)) = biases.iter().find(|bias| bias.0 == name).zip(model.thermal()) {
            let model = thermal.biased(Bias { along, centre: 0.9, stiffness: 30.0 })?.into();
            pairs.push(Pair { name: format!("biased_{name}"), model, sampler: *sampler });
        }
    }
    Ok(pairs)
}

/// Each move rule once, on couplings that have a head and a tail, and the plain ferromagnet's own clusters.
fn spins() -> Result<Vec<Pair>> {
    let glassy = LatticeOptions { random_signs: true, seed: Some(1), ..LatticeOptions::default() };
    let glass = Couplings::power_law(&[6, 8], 3.0, true, glassy)?;
    let ising: Arc<dyn Model> = Arc::new(Ising::new(glass.clone(), 2.0, 0.1)?);
    let planar: Arc<dyn Model> = Arc::new(XY::new(glass.clone(), 1.0, 0.1)?);
    let spatial: Arc<dyn Model> = Arc::new(Heisenberg::new(glass, 0.7, 0.1)?);
    let plain: Arc<dyn Model> =
        Arc::new(Ising::new(Couplings::nearest_neighbor(&[8, 8], LatticeOptions::default())?, 3.0, 0.0)?);
    let ring: Arc<dyn Model> = Arc::new(XY::new(Couplings::power_law(&[96], 1.0, true, glassy)?, 8.0, 0.0)?);
    let [wolff, swendsen_wang] = Clusters::ALL.map(|variant| Sampler::Cluster { variant: Some(variant) });
    let pairs = [
        ("ising/metropolis", &ising, Sampler::Metropolis(Metropolis::default())),
        ("ising/clock", &ising, Sampler::Clock { box_size: None }),
        ("ferromagnet/wolff", &plain, wolff),
        ("xy/wolff", &planar, wolff),
        ("hot_ring/clock", &ring, Sampler::Clock { box_size: Some(16) }),
        ("xy/overrelaxation", &planar, Sampler::Overrelaxation { reflections: Some(2) }),
        ("heisenberg/swendsen_wang", &spatial, swendsen_wang),
        ("heisenberg/event_chain", &spatial, Sampler::EventChain(EventChain::default())),
    ];
    Ok(pairs
        .map(|(name, model, sampler)| Pair { name: name.to_owned(), model: model.clone(), sampler })
        .into())
}

/// Each flow and each kernel, with exact event times and in corrected steps.
fn densities() -> Result<Vec<Pair>> {
    let stop = &Stop::default();
    let precision = [2.0, -0.9, 0.0, -0.9, 1.0, 0.0, 0.0, 0.0, 9.0].into_iter().enumerate();
    let entries = precision.map(|(k, entry)| (k / 3, k % 3, entry));
    let gaussian =
        Density::gaussian_from_precision(&[1.0, 0.0, -2.0], entries, stop)?.with_temperature(2.0)?;
    let data = ([0.3, 1.0, -1.0, 0.5, 2.0, -0.7, 0.1, 0.2, -0.4, -1.5], [true, false, true, true, false]);
    let regression =
        |subsample| Density::logistic_regression((&data.0, &data.1), &[1.0], true, Some(subsample), stop);
    let plain = Process::default();
    let diagonal = Process { preconditioner: Some(Preconditioner::Diagonal), ..plain };
    let timed = Process { refresh_time: Some(3.0), sweep_time: Some(1.0), ..plain };
    let pairs = [
        ("gaussian/forward", gaussian.clone(), Sampler::ForwardEventChain(timed)),
        (
            "gaussian/local_bouncy",
            gaussian.clone(),
            Sampler::BouncyParticle(Process { local: Some(true), ..diagonal }),
        ),
        ("gaussian/local_zig_zag", gaussian.clone(), Sampler::ZigZag(diagonal)),
        ("gaussian/metropolis", gaussian, Sampler::Metropolis(Metropolis::default())),
        ("regression/subsampled", regression(true)?, Sampler::BouncyParticle(plain)),
        ("regression/full", regression(false)?, Sampler::ZigZag(plain)),
        (
            "regression/corrected",
            regression(false)?,
            Sampler::ForwardEventChain(Process { corrected: Some(true), ..plain }),
        ),
    ];
    Ok(pairs
        .map(|(name, model, sampler)| Pair { name: name.to_owned(), model: Arc::new(model), sampler })
        .into())
}

/// Between them, these have every kind of factor.
fn soft() -> Result<[(&'static str, Arc<dyn Model>); 3]> {
    let truncated = Interaction::LennardJones {
        epsilon: 1.0.into(),
        sigma: PerPair::ByType(vec![vec![1.0, 0.8], vec![0.8, 0.9]]),
        cutoff: Some(3.0.into()),
    };
    let mixture = Substance { types: Some([0, 1].repeat(6)), ..Substance::new(2.0, [truncated]) };
    let ions = [
        Interaction::HardCore { diameter: 1.0.into() },
        Interaction::lennard_jones(0.5, 0.8),
        Interaction::Coulomb { prefactor: 1.0 },
    ];
    let salt = Substance { charges: Some([1.0, -1.0].repeat(3)), ..Substance::new(1.0, ions) };
    let chain = [
        Interaction::lennard_jones(0.5, 1.0),
        Interaction::Coulomb { prefactor: 1.0 },
        Interaction::Bond(Bonds { indices: vec![[0, 1], [1, 2], [2, 3]], k: vec![50.0], r0: vec![1.0] }),
        Interaction::Angle(Angles { indices: vec![[0, 1, 2], [1, 2, 3]], k: vec![5.0], theta0: vec![2.0] }),
        Interaction::Dihedral(Dihedrals {
            indices: vec![[0, 1, 2, 3]],
            k: vec![0.5],
            multiplicity: vec![3.0],
            phase: vec![0.0],
        }),
    ];
    let molecule = Substance { charges: Some(vec![1.0, -1.0, 0.0, 1.0, -1.0]), ..Substance::new(1.0, chain) };
    Ok([
        ("molecule", Arc::new(Particles::<3>::new(5, 0.01, molecule)?)),
        ("mixture", Arc::new(Particles::<2>::new(12, 0.5, mixture)?)),
        ("salt", Arc::new(Particles::<3>::new(6, 0.1, salt)?)),
    ])
}
