//! The Ising model without frustration.
//!
//! Signs that make all couplings positive turn it into a ferromagnet. Its heat bath keeps the order of configurations, so
//! all starts lie between those that began all up and all down. Near and below the transition those two never meet, and
//! [bonds](super::bonds) are coupled in place of spins.

use rand::RngExt;

use super::bonds::Bonds;
use super::driver::{Coupling, Moves, Options, from_the_past, limit_for};
use crate::error::ensure;
use crate::spins::System;
use crate::{Ising, Result, Stop};

const MOST_COUPLINGS: f64 = (1 << 26) as f64;

/// Exact draws of an Ising model. Each one's spins go through `keep`.
///
/// # Errors
/// If the model is frustrated or has over 2^26 couplings, a draw does not coalesce within the limit, `keep` fails, or
/// `stop` is requested.
pub fn ising<T: Send>(
    model: &Ising,
    options: &Options,
    stop: &Stop,
    keep: impl Fn(Vec<f64>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (system, graph) = (model.system(), &model.system().graph);
    let couplings = 0.5 * graph.mean_degree() * system.n as f64;
    ensure!(
        couplings <= MOST_COUPLINGS,
        "perfect sampling is limited to 2^26 couplings, and this model has {couplings}"
    );
    let Some(signs) = graph.gauge() else {
        return Err(crate::Error::Invalid(
            "this model is frustrated: no signs of the spins satisfy all couplings, so its configurations have no order \
             that perfect sampling could use"
                .to_owned(),
        ));
    };
    let influence =
        |i| (0..graph.degree(i)).map(|rank| (system.beta * graph.strength(i, rank)).tanh()).sum::<f64>();
    // Dobrushin's condition, under which the heat bath is sure to be fast. Bonds cannot have a field of both signs.
    let is_hot = (0..graph.distinct_rows()).all(|i| influence(i) < 0.9);
    if is_hot || (system.field != 0.0 && !graph.is_ferromagnetic()) {
        from_the_past(&HeatBath { system, signs: &signs, couplings }, options, stop, keep)
    } else {
        from_the_past(&Bonds::new(system), options, stop, keep)
    }
}

struct HeatBath<'a> {
    system: &'a System,
    signs: &'a [i8],
    couplings: f64,
}

impl Coupling for HeatBath<'_> {
    /// Each spin in the highest and in the lowest configuration.
    type Room = Vec<[f64; 2]>;

    fn room(&self) -> Self::Room {
        Vec::new()
    }

    fn follow(
        &self,
        spins: &mut Self::Room,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<(u64, Vec<f64>)>> {
        let (System { graph, n, beta, field, .. }, mut met) = (self.system, None);
        spins.clear();
        spins.extend(self.signs.iter().map(|&sign| [1.0, -1.0].map(|spin| spin * f64::from(sign))));
        for taken in 1..=steps {
            let (mut random, mut agree) = (moves.of(steps + 1 - taken), true);
            for i in 0..*n {
                stop.check_in_loop(i)?;
                let (mut fields, uniform) = ([*field; 2], random.random::<f64>());
                graph.each(i, 0..graph.degree(i), |j, coupling| {
                    fields = [0, 1].map(|k| fields[k] + coupling * spins[j][k]);
                });
                let level = (uniform / (1.0 - uniform)).ln();
                let ups = fields.map(|field| level < 2.0 * beta * field);
                (spins[i], agree) =
                    (ups.map(|is_up| if is_up { 1.0 } else { -1.0 }), agree & (ups[0] == ups[1]));
            }
            met = met.or(agree.then_some(taken));
        }
        Ok(met.map(|taken| (taken, spins.iter().map(|spin| spin[0]).collect())))
    }

    fn size(&self) -> (u64, f64) {
        (limit_for(5e8, self.couplings + self.system.n as f64), self.system.n as f64)
    }

    fn complaint(&self, limit: u64) -> String {
        format!(
            "in {limit} sweeps: the couplings are too large for this temperature, with a field that works against some"
        )
    }
}
