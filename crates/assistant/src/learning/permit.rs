//! What a run is allowed on, so that it can be stopped in the middle of a step once that no longer holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::MutexGuard;

use crate::{Assistant, Error, Result};

#[derive(Clone, Default)]
pub(super) struct Permit {
    pub needs_folders: bool,
    pub needs_chat: bool,
    /// The configured rates, for a run that should follow a change of them.
    pub needs_rates: Option<[f64; 2]>,
    pub revoked: Arc<AtomicBool>,
}

impl Permit {
    pub(super) fn check(&self) -> Result<()> {
        if self.revoked.load(SeqCst) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Assistant {
    pub(super) fn configured_rates(&self) -> [f64; 2] {
        let settings = self.settings();
        [settings.learning.rate, settings.byte.rate]
    }

    /// Runs `work`, whose every computation fails as cancelled from the moment that the permit is revoked.
    pub(super) fn under<T>(&self, permit: &Permit, work: impl FnOnce() -> Result<T>) -> Result<T> {
        *self.learning.permit.lock() = permit.clone();
        self.review_permit();
        let result = engine::interruptible(permit.revoked.clone(), work);
        engine::release_gpu_memory();
        result.or_else(|error| permit.check().and(Err(error)))
    }

    /// Call after a setting has changed, and on shutdown.
    pub(super) fn review_permit(&self) {
        let (permit, now) = (self.learning.permit.lock().clone(), &self.settings().learning);
        let switched_off =
            permit.needs_folders && !now.learns_folders() || permit.needs_chat && !now.learns_chat();
        if switched_off
            || permit.needs_rates.is_some_and(|rates| rates != self.configured_rates())
            || self.stopping()
        {
            permit.revoked.store(true, SeqCst);
        }
    }

    /// Discards the candidate in progress.
    pub(super) fn interrupt_learning(&self) {
        self.learning.permit.lock().revoked.store(true, SeqCst);
    }

    /// Discards a candidate that learns from the watched folders or the chats, since it may be replaying notes that
    /// have just been paused, ignored or removed.
    pub(crate) fn interrupt_replay(&self) {
        let permit = self.learning.permit.lock();
        if permit.needs_folders || permit.needs_chat {
            permit.revoked.store(true, SeqCst);
        }
    }

    /// Ends whatever run is in progress, and keeps others from starting while the guard lives.
    pub(super) fn take_over_learning(&self) -> MutexGuard<'_, ()> {
        loop {
            // Asked again and again, since a new run may begin between the asking and the lock.
            self.interrupt_learning();
            if let Some(running) = self.learning.running.try_lock_for(Duration::from_millis(50)) {
                return running;
            }
        }
    }
}
