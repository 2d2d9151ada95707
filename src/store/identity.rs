//! Telling whether a file belongs to the model and settings at hand.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// Stands for an array in a model's description: a digest of its bits.
pub fn fingerprint(values: &[f64]) -> String {
    let digest = Sha256::digest(bytemuck::cast_slice(values));
    format!("{:016x}", u64::from_be_bytes(std::array::from_fn(|k| digest[k])))
}

/// A short array as it is, and a long one as its fingerprint.
pub fn brief<T: serde::Serialize + Copy>(values: &[T], real: impl Fn(T) -> f64) -> Value {
    if values.len() <= 16 {
        json!(values)
    } else {
        json!(fingerprint(&values.iter().copied().map(real).collect::<Vec<_>>()))
    }
}

/// Refuses `stored` if it differs from `given` in one of the fields that `given` has, and names the first difference.
pub fn ensure_same(stored: &Value, given: &Value, path: &Path) -> Result<()> {
    difference(stored, given, "", 0.0).map_or(Ok(()), |difference| {
        Err(Error::Invalid(format!(
            "{} belongs to another model or other settings: {difference}. It is left as it is",
            path.display()
        )))
    })
}

fn difference(stored: &Value, given: &Value, name: &str, tolerance: f64) -> Option<String> {
    match (stored, given) {
        (Value::Object(stored), Value::Object(given)) => {
            // A callback is known by the results that both have, which may differ in their last digits between machines.
            let (is_callback, is_root) = (name.ends_with("callback_results"), name.is_empty());
            let mut keys =
                given.keys().chain(stored.keys().filter(|key| !is_root && !given.contains_key(*key)));
            keys.find_map(|key| {
                let [stored, given] =
                    [stored, given].map(|side| side.get(key).or((!is_callback).then_some(&Value::Null)));
                let name = format!("{name}.{key}");
                difference(
                    stored?,
                    given?,
                    name.trim_start_matches('.'),
                    if is_callback { 1e-6 } else { tolerance },
                )
            })
        }
        (Value::Array(stored), Value::Array(given)) if stored.len() == given.len() => {
            let mut pairs = stored.iter().zip(given).enumerate();
            pairs.find_map(|(k, (stored, given))| {
                difference(stored, given, &format!("{name}[{k}]"), tolerance)
            })
        }
        _ => {
            let near =
                stored.as_f64().zip(given.as_f64()).is_some_and(|(a, b)| (a - b).abs() < tolerance * a.abs());
            (stored != given && !near).then(|| format!("{name} is {stored} there and {given} here"))
        }
    }
}
