//! What users choose about event chains.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::named;
use crate::{Error, Lifting, Result};

/// How an event chain turns at a collision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    /// Keeps its direction, along an axis of the box.
    Straight,
    /// Every particle has a velocity, and collisions are elastic.
    Newtonian,
    /// Mirrors its direction in the line of centres.
    Reflective,
    /// Draws its angle to the line of centres afresh.
    Forward,
    /// For small charged molecules: all atoms of one fly at once, and bounce off their surroundings as a whole.
    Molecular,
}

impl Variant {
    /// Every variant.
    pub const ALL: [Self; 5] =
        [Self::Straight, Self::Newtonian, Self::Reflective, Self::Forward, Self::Molecular];

    /// The name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Straight => "straight",
            Self::Newtonian => "newtonian",
            Self::Reflective => "reflective",
            Self::Forward => "forward",
            Self::Molecular => "molecular",
        }
    }
}

impl FromStr for Variant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("variant", name, Self::ALL, Self::name)
    }
}

/// Event-chain Monte Carlo: one particle moves until it meets another, which then moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventChain {
    /// How the chain turns at a collision.
    pub variant: Option<Variant>,
    /// The mean distance between resamplings of the moving particle and its direction.
    pub chain_length: Option<f64>,
    /// Straight chains only: move both ways along each axis, which restores detailed balance.
    pub reversible: bool,
    /// Who goes on after an event of three or more particles. `None` is the ratio rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifting: Option<Lifting>,
}
