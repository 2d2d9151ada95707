//! The best sampler for a density, and the settings that a user has left open.

use super::Density;
use super::model::Kind;
use crate::error::ensure;
use crate::{Preconditioner, Process, Refreshment, Result, Sampler};

pub fn resolve(density: &Density, given: Option<&Sampler>) -> Result<Sampler> {
    let mut sampler = given.copied().unwrap_or_else(|| best(density));
    sampler.validate()?;
    let (is_zig_zag, is_forward) =
        (matches!(sampler, Sampler::ZigZag(_)), matches!(sampler, Sampler::ForwardEventChain(_)));
    if let Sampler::ForwardEventChain(process) | Sampler::BouncyParticle(process) | Sampler::ZigZag(process) =
        &mut sampler
    {
        choose_coordinates(density, process)?;
        choose_locality(density, process, is_zig_zag)?;
        if is_forward {
            choose_refreshment(density, process)?;
        }
    } else {
        ensure!(
            matches!(sampler, Sampler::Metropolis(_)),
            "for a density, use ForwardEventChain, BouncyParticle, ZigZag or Metropolis"
        );
    }
    Ok(sampler)
}

fn best(density: &Density) -> Sampler {
    let open = Process::default();
    match &density.kind {
        // Its factors pass momentum on, so that slow modes travel as waves.
        Kind::Gaussian(gaussian) if !gaussian.can_whiten() => Sampler::BouncyParticle(open),
        // Where each event costs a whole gradient, this needs the fewest. But one step of Zig-Zag has many events, which
        // wins among many coefficients unless the posterior has sharp edges.
        Kind::Regression(.., Some(posterior)) if !posterior.is_subsampled() => {
            if density.dimension() >= 16 && posterior.roughness < 1.0 {
                Sampler::ZigZag(Process { corrected: Some(true), ..open })
            } else {
                Sampler::ForwardEventChain(open)
            }
        }
        _ => Sampler::ZigZag(open),
    }
}

/// The preconditioner, and whether event times are exact in it.
fn choose_coordinates(density: &Density, process: &mut Process) -> Result<()> {
    let can_whiten = !matches!(&density.kind, Kind::Gaussian(gaussian) if !gaussian.can_whiten());
    let best = if can_whiten { Preconditioner::Dense } else { Preconditioner::Diagonal };
    let is_dense = *process.preconditioner.get_or_insert(best) == Preconditioner::Dense;
    let can_be_exact = match &density.kind {
        Kind::Gaussian(_) => true,
        Kind::Regression(.., posterior) => posterior.is_some() && is_dense,
        Kind::Custom(..) => false,
    };
    if *process.corrected.get_or_insert(!can_be_exact) {
        ensure!(
            process.sweep_time.is_none(),
            "sweep_time needs exact event times. Here a sweep is one trip with a Metropolis test: set refresh_time"
        );
    } else {
        ensure!(
            can_be_exact,
            "exact event times need a Gaussian, or a regression of up to 1,024 coefficients with the dense \
             preconditioner: leave corrected at None"
        );
        ensure!(
            can_whiten || !is_dense,
            "this precision is too large for a dense preconditioner: leave that at None"
        );
    }
    Ok(())
}

fn choose_locality(density: &Density, process: &mut Process, is_zig_zag: bool) -> Result<()> {
    let is_global = matches!(process.refreshment, Some(Refreshment::Orthogonal | Refreshment::Switch));
    let is_faster = match (&density.kind, process.preconditioner) {
        (Kind::Gaussian(gaussian), Some(preconditioner))
            if !is_global && process.corrected == Some(false) =>
        {
            // A global process has root d events in unit time, each of the cost d (1 + degree), and needs d of them to
            // change its energy. A local one has about d (1 + degree) events, each of which winds as many clocks.
            is_zig_zag || density.dimension() as f64 > 8.0 * (1.0 + gaussian.degree(preconditioner)).powi(2)
        }
        _ => {
            ensure!(
                process.local != Some(true),
                "a local process needs a Gaussian, exact event times, and no refreshment but 'full'"
            );
            false
        }
    };
    process.local.get_or_insert(is_faster);
    Ok(())
}

fn choose_refreshment(density: &Density, process: &mut Process) -> Result<()> {
    let can_keep = process.corrected == Some(false) && process.local == Some(false);
    let refreshment = *process.refreshment.get_or_insert(if can_keep {
        Refreshment::Orthogonal
    } else {
        Refreshment::Full
    });
    ensure!(
        refreshment != Refreshment::Orthogonal || can_keep,
        "refreshment 'orthogonal' needs exact event times: here each trip draws a whole new velocity"
    );
    ensure!(
        refreshment != Refreshment::Switch || density.dimension() > 2,
        "refreshment 'switch' needs two directions across the gradient, and so three coordinates"
    );
    Ok(())
}
