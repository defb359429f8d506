//! Learning unasked: when there is something new, the switches allow it, and the machine can spare it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::material::CHATS;
use super::{Activity, LearnRequest};
use crate::{Assistant, Result};

const BATTERY_POLL: Duration = Duration::from_secs(60);
/// Notes that are saved without a pause still get their turn after this many settling times.
const MOST_SETTLING: usize = 6;

fn on_battery() -> bool {
    let batteries = starship_battery::Manager::new().and_then(|manager| manager.batteries());
    batteries
        .into_iter()
        .flatten()
        .flatten()
        .any(|battery| battery.state() == starship_battery::State::Discharging)
}

impl Assistant {
    /// Call after the index, a chat or a setting has changed.
    pub(crate) fn wake_learner(&self) {
        engine::set_background_share(self.settings().learning.processor_share);
        self.review_permit();
        *self.learning.woken.lock() = true;
        self.learning.alarm.notify_all();
    }

    /// Returns on shutdown. While there is nothing to do it sleeps without a timer.
    pub(crate) fn run_learner(&self) {
        self.wake_learner();
        let (mut again, mut turns_since) = (None, None);
        while !self.stopping() {
            if self.sleep(again) {
                let settle = Duration::from_secs_f64(self.settings().learning.settle_seconds);
                (0..MOST_SETTLING).all(|_| !self.stopping() && self.sleep(Some(settle)));
            }
            again = self.learn_what_is_due(&mut turns_since).unwrap_or_else(|error| {
                self.report(&error);
                None
            });
        }
    }

    /// Whether it was woken before the time ran out.
    fn sleep(&self, at_most: Option<Duration>) -> bool {
        let mut woken = self.learning.woken.lock();
        match at_most {
            Some(time) => drop(self.learning.alarm.wait_while_for(&mut woken, |woken| !*woken, time)),
            None => self.learning.alarm.wait_while(&mut woken, |woken| !*woken),
        }
        std::mem::take(&mut *woken)
    }

    pub(super) fn saves_battery(&self) -> bool {
        !self.settings().learning.on_battery && on_battery()
    }

    pub(super) fn chat_is_due(&self) -> Result<bool> {
        let turns = self.allowed_turns()?;
        // Most of the time there are too few to be worth asking which of them were read.
        Ok(self.are_enough(turns.turns()) && self.are_enough(turns.without(&self.settled_hashes()?).turns()))
    }

    fn are_enough(&self, unread_turns: usize) -> bool {
        unread_turns >= self.settings().learning.chat_turns + self.learning.turns_left.load(Relaxed)
    }

    /// Makes at most one save, and tells when to look again if nothing wakes it before. `turns_since` is
    /// when the oldest unlearned chat turn was first seen.
    fn learn_what_is_due(&self, turns_since: &mut Option<Instant>) -> Result<Option<Duration>> {
        let _running = self.learning.running.lock();
        if self.stopping() || self.weights.head().is_none() {
            return Ok(None);
        }
        let settings = self.settings();
        let mut material = self.allowed_material()?.without(&self.settled_hashes()?);
        let left = &self.learning.turns_left;
        let new_turns = material.turns() > left.fetch_min(material.turns(), Relaxed);
        *turns_since = new_turns.then(|| turns_since.unwrap_or_else(Instant::now));
        let patience = Duration::from_secs(settings.learning.chat_wait_seconds);
        let chat_wait = turns_since.map(|since| patience.saturating_sub(since.elapsed()));
        let chat_now = chat_wait.is_some_and(|wait| wait.is_zero()) || self.are_enough(material.turns());
        material.items.retain(|item| (item.subject == CHATS) == chat_now);
        if material.items.is_empty() {
            self.announce(Activity::Idle);
            return Ok(chat_wait);
        }
        if self.saves_battery() {
            self.announce(Activity::OnBattery);
            return Ok(Some(BATTERY_POLL));
        }
        let offered: Vec<_> = material.items.iter().filter_map(|item| item.hash()).collect();
        let report = engine::in_background(|| self.run(material, &LearnRequest::default(), true))?;
        let cancelled = self.learning.permit.lock().check().is_err();
        if chat_now && !cancelled {
            // Turns that held nothing to learn stay unread, and must not count as news again and again.
            let settled = self.settled_hashes()?;
            left.store(offered.iter().filter(|hash| !settled.contains(*hash)).count(), Relaxed);
            *turns_since = None;
        }
        Ok(if report.accepted || chat_now || cancelled || self.saves_battery() {
            Some(Duration::ZERO)
        } else {
            chat_wait
        })
    }
}
