//! The one list of model and sampler pairs. The contract tests run over it, so a pair that is listed here is
//! checked for seeding, thread independence, pausing, saving and pickling. Python builds it again from its model's
//! [description](Model::describe), which must be a class's name and its arguments.

use std::sync::Arc;

use crate::{EventChain, HardDisks, HardSpheres, Metropolis, Model, Result, Sampler, Variant};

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
    let samplers = Variant::ALL.map(|variant| (variant.name(), variant.into())).into_iter().chain([
        (
            "reversible",
            Sampler::EventChain(EventChain {
                variant: Some(Variant::Straight),
                chain_length: None,
                reversible: true,
            }),
        ),
        ("metropolis", Sampler::Metropolis(Metropolis::default())),
        ("molecular_dynamics", Sampler::MolecularDynamics),
    ]);
    let mut pairs = Vec::new();
    for (sampler_name, sampler) in samplers {
        for (name, model) in &hard {
            pairs.push(Pair { name: format!("{name}/{sampler_name}"), model: model.clone(), sampler });
        }
    }
    Ok(pairs)
}
