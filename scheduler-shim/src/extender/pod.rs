//! A pod that kube-scheduler asks about.

use std::sync::Arc;

use anyhow::{Result, bail};
use berth_abi::{Kind, NodeId};
use berth_objects::{Document, PodRecord};
use berth_scheduler::Scheduler;
use berth_scheduler::framework::enqueue::pre_enqueue;
use berth_scheduler::framework::{Diagnosis, Framework, Status, filter};
use berth_scheduler::ingest::{self, Change, Form};

pub struct ParsedPod {
    record: Box<PodRecord>,
    document: Document,
}

impl ParsedPod {
    pub fn parse(json: &str, form: Form) -> Result<Self> {
        let kind = Arc::new(Kind::POD.into());
        let Change::Pod(record, _) = Change::parse(&kind, form, json)? else { bail!("it is not a pod") };
        Ok(Self { record, document: ingest::document(&kind, json)? })
    }

    /// Each call is a cycle of its own, since nothing ties two calls together.
    pub fn run_cycle<T>(self, scheduler: &mut Scheduler, hooks: impl FnOnce(&mut Framework) -> T) -> Result<T> {
        scheduler.with_cycle(&self.record, self.document, hooks)
    }
}

/// Runs PreEnqueue, PreFilter and Filter, and narrows `nodes` to the feasible ones.
pub fn find_feasible(framework: &mut Framework, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
    match pre_enqueue(framework) {
        Ok(()) => filter::find_feasible(framework, nodes),
        Err(status) if status.is_error() => Err(status),
        Err(status) => Ok(Diagnosis::of_all(nodes.drain(..), status)),
    }
}
