//! Refusing a job that cannot fit, before it starts.

use sysinfo::{MemoryRefreshKind, System};

use crate::{Error, Result};

/// Below this it is not worth asking the system.
const ALWAYS_FITS: f64 = 64e6;

pub(crate) fn ensure_fits(bytes: f64, what: &str, advice: &str) -> Result<()> {
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let group =
        system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory().min(group) as f64;
    // Zero means that the platform does not tell.
    if available > 0.0 && bytes > available {
        return Err(Error::TooLarge(format!(
            "{what} would need {:.1} GB of memory and {:.1} GB is available: {advice}",
            bytes / 1e9,
            available / 1e9
        )));
    }
    Ok(())
}
