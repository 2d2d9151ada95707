//! Putting off SIGTERM until the checkpointed runs of this process are saved.
//!
//! Python's own handlers serve only its main thread, and an executor's workers run in others.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};

use libc::{SIG_DFL, SIGTERM, sighandler_t};

static RECEIVED: AtomicBool = AtomicBool::new(false);
/// The process whose runs are counted. The child of a fork inherits the handler, and none of the runs.
static OWNER: AtomicU32 = AtomicU32::new(0);
static RUNNING: Mutex<usize> = Mutex::new(0);
static ALL_SAVED: Condvar = Condvar::new();

extern "C" fn note(_: libc::c_int) {
    if OWNER.load(SeqCst) == std::process::id() { RECEIVED.store(true, SeqCst) } else { terminate() }
}

fn terminate() {
    // SAFETY: both calls may be made anywhere, in a signal handler too.
    unsafe {
        libc::signal(SIGTERM, SIG_DFL);
        libc::raise(SIGTERM);
    }
}

/// Puts the handler `new` in place if the present one is `old`, so that a handler of the user's own stays.
fn exchange(old: sighandler_t, new: sighandler_t) {
    // SAFETY: all zeros are a valid `sigaction`, and `note` does only what a signal handler may.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(SIGTERM, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == old {
            (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART);
            libc::sigaction(SIGTERM, &raw const action, std::ptr::null_mut());
        }
    }
}

/// Whether work under [`deferring`] should save and return.
pub fn is_pending() -> bool {
    RECEIVED.load(SeqCst)
}

/// Runs `work`, which must not unwind. If SIGTERM comes meanwhile, it ends the process once all such work has
/// returned.
pub fn deferring<T>(work: impl FnOnce() -> T) -> T {
    let ours = note as extern "C" fn(libc::c_int) as sighandler_t;
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    if OWNER.swap(std::process::id(), SeqCst) != std::process::id() {
        *running = 0;
    }
    if *running == 0 {
        RECEIVED.store(false, SeqCst);
        exchange(SIG_DFL, ours);
    }
    *running += 1;
    drop(running);

    let result = work();

    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    *running -= 1;
    if *running == 0 {
        exchange(ours, SIG_DFL);
        if is_pending() {
            terminate();
        }
        // Reached after a signal only in a container's first process, which the default action spares.
        ALL_SAVED.notify_all();
    }
    // Returning now would let an executor start its next task.
    drop(ALL_SAVED.wait_while(running, |running| is_pending() && *running > 0));
    result
}
