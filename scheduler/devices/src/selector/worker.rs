//! The thread that evaluates costly selectors, while other pods are scheduled.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use berth_cel::{Budget, Expression};

use super::catalog::FactsNumber;
use super::facts::{Facts, Verdict};

/// As for a main thread, since the evaluator recurses.
const STACK_BYTES: usize = 8 << 20;
/// A turn ends with the device on which it passes this much work.
const UNITS_PER_TURN: u64 = 100_000;

pub struct Question {
    pub number: FactsNumber,
    pub facts: Arc<Facts>,
}

pub struct Judged {
    pub number: FactsNumber,
    pub verdict: Verdict,
}

struct Job {
    expression: Arc<Expression>,
    devices: Vec<Question>,
    results: Sender<Judged>,
}

/// The thread starts with the first job, and ends when the worker and the jobs' receivers are dropped.
#[derive(Default)]
pub struct Worker(OnceCell<Sender<Job>>);

impl Worker {
    /// The receiver disconnects after the last verdict. `None` if no thread could be started.
    pub fn submit(&self, expression: Arc<Expression>, devices: Vec<Question>) -> Option<Receiver<Judged>> {
        if self.0.get().is_none() {
            let (jobs, inbox) = channel();
            thread::Builder::new().name("selectors".into()).stack_size(STACK_BYTES).spawn(move || work(&inbox)).ok()?;
            self.0.set(jobs).ok()?;
        }
        let (results, receiver) = channel();
        self.0.get()?.send(Job { expression, devices, results }).ok()?;
        Some(receiver)
    }
}

/// Jobs take turns, so that a long job holds up no short one.
fn work(inbox: &Receiver<Job>) {
    let mut jobs = VecDeque::new();
    while let Some(mut job) = jobs.pop_front().or_else(|| inbox.recv().ok()) {
        let has_more = job.take_turn();
        jobs.extend(inbox.try_iter());
        jobs.extend(has_more.then_some(job));
    }
}

impl Job {
    /// Tells whether devices are left whose verdicts are still wanted.
    fn take_turn(&mut self) -> bool {
        let mut spent = 0;
        while spent < UNITS_PER_TURN {
            let Some(Question { number, facts }) = self.devices.pop() else { return false };
            let mut budget = Budget::FULL;
            let verdict = facts.judge(&self.expression, &mut budget);
            spent += Budget::FULL.left() - budget.left();
            if self.results.send(Judged { number, verdict }).is_err() {
                return false;
            }
        }
        !self.devices.is_empty()
    }
}
