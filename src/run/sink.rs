//! Where a replica's draws go.

use serde::{Deserialize, Serialize};

use crate::Result;

/// A store of draws, with one column per observable.
pub(super) trait Sink: Send {
    /// Appends one draw to a column.
    fn push(&mut self, column: usize, values: &[f64]) -> Result<()>;

    /// Hands over a column's values.
    fn take(&mut self, column: usize) -> Result<Vec<f64>>;
}

/// Draws in memory.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory(Vec<Vec<f64>>);

impl Sink for Memory {
    fn push(&mut self, column: usize, values: &[f64]) -> Result<()> {
        if self.0.len() <= column {
            self.0.resize(column + 1, Vec::new());
        }
        let full = |_| crate::Error::TooLarge("the trace has filled the memory".to_owned());
        self.0[column].try_reserve(values.len()).map_err(full)?;
        self.0[column].extend_from_slice(values);
        Ok(())
    }

    fn take(&mut self, column: usize) -> Result<Vec<f64>> {
        Ok(self.0.get_mut(column).map(std::mem::take).unwrap_or_default())
    }
}
