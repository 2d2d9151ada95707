//! A sparse symmetric matrix without its diagonal: the couplings of spins, or those of Gaussian coordinates.

use crate::Result;
use crate::error::ensure;

#[derive(Debug)]
pub struct Symmetric {
    ends: Vec<usize>,
    /// Row by row, by falling strength. None is zero.
    partners: Vec<u32>,
    couplings: Vec<f64>,
}

impl Symmetric {
    /// From the entries of both triangles, where repeated ones add up. Errors call the matrix `name`. Two that mirror
    /// each other may differ by `rounding` of their row, their column and the largest entry.
    pub fn new(
        name: &str,
        n: usize,
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
        rounding: impl Fn(usize, usize, f64) -> f64,
    ) -> Result<Self> {
        let (mut ends, mut largest) = (vec![0; n + 1], 0.0f64);
        for (i, j, value) in entries.clone() {
            ensure!(i < n && j < n, "the entry ({i}, {j}) is outside a matrix of {n} rows");
            ensure!(
                i == j || value.abs() <= 1e100,
                "{name} must be finite and below 1e100, but the entry ({i}, {j}) is {value}"
            );
            if i != j && value != 0.0 {
                (ends[i + 1], largest) = (ends[i + 1] + 1, largest.max(value.abs()));
            }
        }
        (0..n).for_each(|i| ends[i + 1] += ends[i]);
        let (mut next, mut matrix) =
            (ends.clone(), Self { partners: vec![0; ends[n]], couplings: vec![0.0; ends[n]], ends });
        for (i, j, value) in entries.filter(|&(i, j, value)| i != j && value != 0.0) {
            (matrix.partners[next[i]], matrix.couplings[next[i]]) = (j as u32, value);
            next[i] += 1;
        }
        matrix.rewrite_rows(|row| {
            row.sort_by_key(|entry| entry.0);
            row.dedup_by(|later, first| {
                first.1 += if later.0 == first.0 { later.1 } else { 0.0 };
                later.0 == first.0
            });
        });
        matrix.symmetrize(name, |i, j| rounding(i, j, largest))?;
        matrix.rewrite_rows(|row| row.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs())));
        Ok(matrix)
    }

    pub fn empty(n: usize) -> Self {
        Self { ends: vec![0; n + 1], partners: Vec::new(), couplings: Vec::new() }
    }

    /// With row and column i each multiplied by `factors[i]`.
    pub fn scaled(&self, factors: &[f64]) -> Self {
        let row = |i: usize| {
            let (partners, couplings) = self.row(i);
            partners
                .iter()
                .zip(couplings)
                .map(move |(&j, coupling)| coupling * (factors[i] * factors[j as usize]))
        };
        Self {
            ends: self.ends.clone(),
            partners: self.partners.clone(),
            couplings: (0..self.size()).flat_map(row).collect(),
        }
    }

    /// Lets `change` reorder or shorten each row, and drops the zeros.
    fn rewrite_rows(&mut self, mut change: impl FnMut(&mut Vec<(u32, f64)>)) {
        let (mut row, mut read, mut written) = (Vec::new(), 0, 0);
        for end in &mut self.ends[1..] {
            row.clear();
            row.extend((read..*end).map(|k| (self.partners[k], self.couplings[k])));
            change(&mut row);
            for &(j, coupling) in row.iter().filter(|entry| entry.1 != 0.0) {
                (self.partners[written], self.couplings[written], written) = (j, coupling, written + 1);
            }
            (read, *end) = (*end, written);
        }
        self.partners.truncate(written);
        self.couplings.truncate(written);
    }

    /// Gives mirror entries the same bits. Rows must be sorted by partner.
    fn symmetrize(&mut self, name: &str, tolerance: impl Fn(usize, usize) -> f64) -> Result<()> {
        // Rows are read in order, so each one's mirror entries are asked for in order too.
        let mut cursors = self.ends.clone();
        for i in 0..self.size() {
            for k in self.ends[i]..self.ends[i + 1] {
                let (j, own) = (self.partners[k] as usize, self.couplings[k]);
                let (cursor, end) = (&mut cursors[j], self.ends[j + 1]);
                while *cursor < end && (self.partners[*cursor] as usize) < i {
                    *cursor += 1;
                }
                let mirror =
                    (*cursor < end && self.partners[*cursor] as usize == i).then(|| self.couplings[*cursor]);
                if (own - mirror.unwrap_or(0.0)).abs() > tolerance(i, j) {
                    let sided =
                        (0..self.size()).all(|a| self.row(a).0.iter().all(|&b| (a < b as usize) == (i < j)));
                    ensure!(
                        !sided,
                        "{name} must be symmetric, but only one triangle of the matrix is filled: give both, as J + J.T does"
                    );
                    ensure!(
                        false,
                        "{name} must be symmetric, but the entry ({i}, {j}) is {own} and ({j}, {i}) is {}",
                        mirror.unwrap_or(0.0)
                    );
                }
                self.couplings[k] = mirror.map_or(0.0, |mirror| if j < i { mirror } else { own });
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.ends.len() - 1
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> (&[u32], &[f64]) {
        let range = self.ends[i]..self.ends[i + 1];
        (&self.partners[range.clone()], &self.couplings[range])
    }

    /// The number of entries, in both triangles.
    pub fn entries(&self) -> usize {
        self.partners.len()
    }

    /// The places of its entries, counted row by row, and their values.
    pub fn contents(&self) -> [Vec<f64>; 2] {
        let places = (0..self.size())
            .flat_map(|i| self.row(i).0.iter().map(move |&j| (i * self.size() + j as usize) as f64));
        [places.collect(), self.couplings.clone()]
    }
}
