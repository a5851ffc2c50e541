//! Planning moves on a thread of its own, so that no pending pod waits for a plan.

use std::sync::Arc;

use berth_scheduler::moves::{Plan, Request};
use berth_scheduler::{ClusterCopy, Installation, Millis, Mode};

use super::inbox::Inbox;
use super::mirror::Mirror;
use crate::plugins::Loaded;

/// The lowest priority, which on Linux is the calling thread's alone.
const NICENESS: i32 = 19;

/// All that one plan is made from.
pub struct Planner {
    pub loaded: Loaded,
    pub installation: Installation,
    pub mirrors: Vec<Mirror>,
    pub kubernetes_minor: Option<u32>,
    pub now: Millis,
}

impl Planner {
    /// A plan that cannot be made is answered as an empty one.
    pub fn start(self, id: u64, request: Box<Request>, inbox: Inbox) -> std::io::Result<()> {
        let work = move || {
            // A plan at normal priority is only less polite.
            let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
            let plan = self.plan(&request).inspect_err(|error| tracing::warn!("no plan could be made: {error:#}"));
            inbox.run(move |scheduler| scheduler.adopt_plan(id, plan.unwrap_or_default()));
        };
        std::thread::Builder::new().name("planner".into()).spawn(work).map(drop)
    }

    fn plan(self, request: &Request) -> anyhow::Result<Plan> {
        let mode = Mode::Simulate { explain: false };
        let scheduler =
            self.loaded.with_own_instances()?.installed_scheduler(mode, self.installation, Arc::default())?;
        let mut copy = ClusterCopy::new(scheduler, self.kubernetes_minor, self.now)?;
        let kinds = Vec::from_iter(self.mirrors.iter().map(|mirror| (mirror.kind(), mirror.objects())));
        for (kind, objects) in kinds {
            for json in objects {
                copy.add(kind, json)?;
            }
        }
        Ok(copy.plan(request))
    }
}
