//! The observables of configurations that no single chain has made.

use rayon::prelude::*;

use super::observable::Mark;
use super::plan::{Column, columns};
use super::pool::Team;
use super::replica::advance;
use super::{Configuration, Model, Observable, Sampler, Series, Values, ensure_fits};
use crate::error::ensure;
use crate::{Domain, Result, Streams};

/// The configurations that one chain takes in turn.
const BATCH: usize = 512;
/// An observable that is an average runs over so many sweeps from each.
const SWEEPS: u64 = 4;

pub(crate) struct Gauge<'a> {
    model: &'a dyn Model,
    sampler: Sampler,
    columns: Vec<Column>,
}

impl<'a> Gauge<'a> {
    /// For `count` configurations. `None` observes the model's cheap observables.
    pub fn new(
        model: &'a dyn Model,
        sampler: Sampler,
        observe: Option<&[Observable]>,
        count: usize,
    ) -> Result<Self> {
        let columns = columns(model, observe)?;
        for Observable { name, every, .. } in columns.iter().map(|column| &column.request) {
            ensure!(*every == 1, "these draws are in no order, so '{name}' cannot have an `every`");
        }
        let width: usize = columns.iter().map(|column| column.measurement.layout.width()).sum();
        ensure_fits(8.0 * width as f64 * count as f64, "the draws", "take fewer, or observe less")?;
        Ok(Self { model, sampler, columns })
    }

    /// Measures the configurations that `stack` holds along its first axis, and that make up so many `replicas`.
    /// Particles that overlap give NaN.
    pub fn read(
        &self,
        stack: &Configuration,
        replicas: usize,
        seed: u64,
        team: &Team,
    ) -> Result<Vec<Series>> {
        let widths: Vec<usize> =
            self.columns.iter().map(|column| column.measurement.layout.width()).collect();
        let mut all: Vec<_> = widths.iter().map(|width| vec![f64::NAN; width * stack.shape[0]]).collect();
        let mut batches: Vec<Vec<&mut [f64]>> =
            (0..stack.shape[0].div_ceil(BATCH)).map(|_| Vec::new()).collect();
        for (values, width) in all.iter_mut().zip(&widths) {
            batches.iter_mut().zip(values.chunks_mut(BATCH * width)).for_each(|(batch, out)| batch.push(out));
        }
        let batch = |(index, out)| {
            team.task(|| self.read_batch(stack, out, &Streams::new(seed, "gauge", index), team))
        };
        batches.into_par_iter().enumerate().try_for_each(batch)?;
        let series = |(Column { request, measurement }, values): (&Column, Vec<f64>)| Series {
            name: request.name.clone(),
            every: 1,
            layout: measurement.layout.clone(),
            replicas,
            draws: stack.shape[0] / replicas,
            values: Values::Memory(values),
        };
        Ok(self.columns.iter().zip(all).map(series).collect())
    }

    fn read_batch(
        &self,
        stack: &Configuration,
        mut out: Vec<&mut [f64]>,
        streams: &Streams,
        team: &Team,
    ) -> Result<()> {
        let (stop, first, mut scratch) = (&team.stop, BATCH * streams.replica(), Vec::new());
        let may_overlap = self.model.thermal().filter(|one| matches!(one.domain(), Some(Domain::Box { .. })));
        let mut chain = self.model.chain(&self.sampler, None, streams, stop)?;
        for k in 0..BATCH.min(stack.shape[0] - first) {
            stop.check()?;
            let configuration = stack.part(first + k);
            if may_overlap.map_or(Ok(0.0), |thermal| thermal.energy(&configuration, stop))?.is_infinite() {
                continue;
            }
            chain.set_configuration(&configuration);
            let mark = Mark::new(chain.as_ref(), 0);
            // Sweeps keep the law, so an average from here on has the right mean.
            for is_average in [false, true] {
                let columns = self.columns.iter().map(|column| &column.measurement).zip(&mut out);
                for (nth, (measurement, out)) in
                    columns.filter(|one| one.0.is_average() == is_average).enumerate()
                {
                    if is_average && nth == 0 {
                        advance(chain.as_mut(), (&mut 0, SWEEPS), 0, stop)?;
                    }
                    measurement.take(chain.as_ref(), (&mark, SWEEPS), &mut scratch, stop)?;
                    out[k * scratch.len()..][..scratch.len()].copy_from_slice(&scratch);
                }
            }
        }
        Ok(())
    }
}
