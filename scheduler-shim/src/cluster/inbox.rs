//! The way to the scheduling thread.

use std::sync::Arc;

use berth_client::Term;
use berth_scheduler::Scheduler;
use crossbeam::channel::{Receiver, Sender};
use tokio::sync::oneshot;

use super::batch::Batch;
use crate::plugins::Loaded;

pub enum Message {
    Changes(Batch),
    Task(Box<dyn FnOnce(&mut Scheduler) + Send>),
    Reloaded(Box<Loaded>),
    /// The API server's minor version, or `None` if this try did not get it.
    Version(Option<u32>),
    Elected(Arc<Term>),
    /// Why this replica cannot use the Lease, or `None` once it can again.
    LeaseRefused(Option<String>),
    Failed(anyhow::Error),
    Stop,
}

#[derive(Clone)]
pub struct Inbox {
    sender: Sender<Message>,
}

impl Inbox {
    pub(super) fn new() -> (Self, Receiver<Message>) {
        let (sender, receiver) = crossbeam::channel::unbounded();
        (Self { sender }, receiver)
    }

    pub fn send(&self, message: Message) {
        // The channel is closed only while the process exits.
        let _ = self.sender.send(message);
    }

    /// Has the scheduling thread run `task` between cycles.
    pub fn run(&self, task: impl FnOnce(&mut Scheduler) + Send + 'static) {
        self.send(Message::Task(Box::new(task)));
    }

    /// As [`run`](Self::run), and gives the result. The task is skipped if the asker has gone by then.
    pub async fn ask<T: Send + 'static>(&self, task: impl FnOnce(&mut Scheduler) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.run(move |scheduler| {
            if !reply.is_closed() {
                let _ = reply.send(task(scheduler));
            }
        });
        answer.await.ok()
    }
}
