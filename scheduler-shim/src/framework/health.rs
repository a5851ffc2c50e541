//! Keeping one bad plugin from taking the scheduler's time, or its log.

use std::time::Duration;

use berth_abi::Hook;

use super::profile::HOOKS;

const TOLERATED_FAULTS: u32 = 2;
const MAX_PAUSE_MILLIS: i64 = 60_000;
const LOG_LINES_PER_SECOND: u32 = 200;

#[derive(Default)]
pub struct Health {
    /// Per hook, so that a sound PreFilter does not hide a Filter that always hangs.
    faults_in_a_row: [u32; HOOKS],
    paused_until: i64,
    last_fault: String,
    log_second: i64,
    log_lines: u32,
}

impl Health {
    pub fn succeeded(&mut self, hook: Hook) {
        self.faults_in_a_row[hook as usize] = 0;
    }

    /// The pause starts at ten times what the fault cost and doubles, so a failing plugin takes
    /// at most a tenth of the scheduler's time.
    pub fn faulted(&mut self, hook: Hook, now: i64, cost: Duration, fault: &str) {
        let count = &mut self.faults_in_a_row[hook as usize];
        *count = count.saturating_add(1);
        if let Some(doublings) = count.checked_sub(TOLERATED_FAULTS + 1) {
            let cost = cost.as_millis() as i64;
            self.paused_until = now + cost + ((cost * 10) << doublings.min(3)).min(MAX_PAUSE_MILLIS);
            self.last_fault = fault.into();
        }
    }

    /// The fault for which the hook is not called now, if any. Cleaning up goes on unless it is
    /// what fails.
    pub fn excuse(&self, hook: Hook, now: i64) -> Option<&str> {
        let cleans_up = matches!(hook, Hook::Unreserve | Hook::PostBind | Hook::Release);
        let exempt = cleans_up && self.faults_in_a_row[hook as usize] <= TOLERATED_FAULTS;
        (now < self.paused_until && !exempt).then_some(&self.last_fault)
    }

    pub fn may_log(&mut self, now: i64) -> bool {
        if self.log_second != now / 1000 {
            (self.log_second, self.log_lines) = (now / 1000, 0);
        }
        self.log_lines = self.log_lines.saturating_add(1);
        self.log_lines <= LOG_LINES_PER_SECOND
    }
}
