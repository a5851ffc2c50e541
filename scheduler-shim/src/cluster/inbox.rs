//! The way to the scheduling thread.

use std::sync::Arc;

use berth_scheduler::Scheduler;
use crossbeam::channel::{Receiver, Sender};
use tokio::sync::oneshot;

use super::batch::Batch;
use super::health::Health;
use super::term::Term;
use crate::plugins::Loaded;

pub enum Message {
    Changes(Batch),
    Task(Box<dyn FnOnce(&mut Scheduler) + Send>),
    Reloaded(Box<Loaded>),
    Elected(Arc<Term>),
    /// Why this replica cannot use the Lease, or that it can again.
    LeaseRefused(Option<String>),
    Failed(anyhow::Error),
    Stop,
}

#[derive(Clone)]
pub struct Inbox {
    sender: Sender<Message>,
    health: Arc<Health>,
}

impl Inbox {
    pub(super) fn new(health: Arc<Health>) -> (Self, Receiver<Message>) {
        let (sender, receiver) = crossbeam::channel::unbounded();
        (Self { sender, health }, receiver)
    }

    pub fn send(&self, message: Message) {
        // It is closed only while the process exits.
        let _ = self.sender.send(message);
    }

    /// Has the scheduling thread run `task` between cycles.
    pub fn run(&self, task: impl FnOnce(&mut Scheduler) + Send + 'static) {
        self.send(Message::Task(Box::new(task)));
    }

    /// As [`run`](Self::run), with its result. It is skipped if the asker has gone by then.
    pub async fn ask<T: Send + 'static>(&self, task: impl FnOnce(&mut Scheduler) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.run(move |scheduler| {
            if !reply.is_closed() {
                let _ = reply.send(task(scheduler));
            }
        });
        answer.await.ok()
    }

    /// Why the cluster is not loaded, if it is not.
    pub fn not_ready(&self) -> Option<String> {
        self.health.not_loaded()
    }
}
