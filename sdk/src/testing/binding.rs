//! From Reserve to PostBind. Every way out but a binding passes through Unreserve.

use std::collections::HashMap;

use berth_abi::frame::{MAX_PERMIT_WAIT, Tag};
use berth_abi::{Code, Hook, PodId};
use serde_json::Value as Json;

use super::host::Host;
use super::phases::{self, DeviceChoice};
use super::pod_cycle::PodCycle;
use crate::status::Status;

/// A pod that is assumed on a node, and reserved.
pub(super) struct Placement {
    cycle: PodCycle,
    node: String,
    devices: Vec<String>,
}

impl Placement {
    pub fn reserve(host: &mut Host, cycle: PodCycle, node: String) -> Result<Self, Status> {
        let now = host.now();
        host.world_mut().assume(cycle.pod(), &node, now);
        let mut placement = Self { cycle, node, devices: Vec::new() };
        match placement.take_devices(host).and_then(|()| placement.ask(host, Hook::Reserve)) {
            Ok(_) => Ok(placement),
            Err(status) => {
                placement.unreserve(host);
                Err(status)
            }
        }
    }

    /// Each request takes the best devices that no earlier request of the pod has taken.
    fn take_devices(&mut self, host: &mut Host) -> Result<(), Status> {
        for DeviceChoice { count, mut names } in phases::choose_devices(host, &mut self.cycle, &self.node)? {
            names.retain(|name| !self.devices.contains(name));
            if names.len() < count {
                return Err(Status::unschedulable("cannot allocate all claims"));
            }
            self.devices.extend(names.into_iter().take(count));
        }
        Ok(())
    }

    pub fn pod(&self) -> PodId {
        self.cycle.pod()
    }

    fn ask(&mut self, host: &mut Host, hook: Hook) -> Result<Status, Status> {
        Ok(host.ask_on_node(&mut self.cycle, hook, &self.node).accepted()?.status)
    }

    pub fn unreserve(mut self, host: &mut Host) {
        host.world_mut().set_waiting(self.pod(), false);
        host.ask_on_node(&mut self.cycle, Hook::Unreserve, &self.node);
        host.world_mut().forget(self.pod());
        host.end_cycle(self.cycle);
    }
}

/// A pod by itself, or the members of a group, which are bound together or not at all.
struct Batch {
    placements: Vec<Placement>,
    /// The pods that Permit holds.
    held: Vec<PodId>,
    deadline: i64,
}

/// How a binding cycle has ended.
pub(super) enum End {
    Bound { node: String, devices: Vec<String> },
    Unreserved(Status),
}

pub(super) struct Bindings<'a> {
    manifests: HashMap<PodId, &'a Json>,
    batches: Vec<Batch>,
    /// How many of the host's requests have been looked at.
    served: usize,
    ends: Vec<(PodId, End)>,
}

impl<'a> Bindings<'a> {
    pub fn new(host: &Host, manifests: HashMap<PodId, &'a Json>) -> Self {
        Self { manifests, batches: Vec::new(), served: host.requests().len(), ends: Vec::new() }
    }

    pub fn take_ends(&mut self) -> Vec<(PodId, End)> {
        std::mem::take(&mut self.ends)
    }

    /// If the plugin holds one of the pods, all wait, though for no longer than `timeout`.
    pub fn permit(&mut self, host: &mut Host, placements: Vec<Placement>, timeout: i64) {
        let mut batch = Batch { placements, held: Vec::new(), deadline: host.now() + timeout.min(MAX_PERMIT_WAIT) };
        for placement in &mut batch.placements {
            match placement.ask(host, Hook::Permit) {
                Ok(status) if status.code() == Code::Wait => {
                    batch.held.push(placement.pod());
                    batch.deadline = batch.deadline.min(host.now() + i64::from(status.wait_millis));
                }
                Ok(_) => {}
                Err(status) => return self.abort(host, batch.placements, &status),
            }
        }
        for placement in &batch.placements {
            host.world_mut().set_waiting(placement.pod(), !batch.held.is_empty());
        }
        self.batches.push(batch);
    }

    /// Serves the plugin's requests, and binds the pods that nothing holds.
    pub fn settle(&mut self, host: &mut Host) {
        loop {
            self.serve_requests(host);
            let Some(position) = self.batches.iter().rposition(|batch| batch.held.is_empty()) else { return };
            let batch = self.batches.remove(position);
            self.bind(host, batch.placements);
        }
    }

    fn serve_requests(&mut self, host: &mut Host) {
        while let Some(request) = host.requests().get(self.served) {
            self.served += 1;
            let [uid, reason, _] = &request.fields;
            let Some(pod) = host.world().cluster().waiting_pods().find(|pod| pod.uid() == uid) else { continue };
            let pod = pod.id();
            if request.tag == Tag::Allow {
                self.batches.iter_mut().for_each(|batch| batch.held.retain(|held| *held != pod));
            } else if request.tag == Tag::Reject {
                self.reject(host, pod, &Status::unschedulable(reason.clone()));
            }
        }
    }

    /// Ignores the requests made so far, as those of a trial that was undone.
    pub fn drop_requests(&mut self, host: &Host) {
        self.served = host.requests().len();
    }

    /// Ends a pod's wait, and tells whether the pod was waiting.
    pub fn reject(&mut self, host: &mut Host, pod: PodId, status: &Status) -> bool {
        let has_pod = |batch: &Batch| batch.placements.iter().any(|placement| placement.pod() == pod);
        let Some(position) = self.batches.iter().position(has_pod) else { return false };
        let batch = self.batches.remove(position);
        self.abort(host, batch.placements, status);
        true
    }

    /// Lets time pass until the first wait times out, and tells whether any pod was waiting.
    pub fn expire_first(&mut self, host: &mut Host) -> bool {
        let Some(batch) = self.batches.iter().min_by_key(|batch| batch.deadline) else { return false };
        host.set_time(batch.deadline.max(host.now()));
        self.reject(host, batch.placements[0].pod(), &Status::unschedulable("rejected due to timeout"))
    }

    fn bind(&mut self, host: &mut Host, mut placements: Vec<Placement>) {
        for placement in &placements {
            host.world_mut().set_waiting(placement.pod(), false);
        }
        if let Err(status) = placements.iter_mut().try_for_each(|it| it.ask(host, Hook::PreBind).map(drop)) {
            return self.abort(host, placements, &status);
        }
        for mut placement in placements {
            // After a Skip, DefaultBinder takes the pod.
            if let Err(status) = placement.ask(host, Hook::Bind) {
                self.abort(host, vec![placement], &status);
                continue;
            }
            let Placement { mut cycle, node, devices } = placement;
            let pod = cycle.pod();
            let bound = cycle.bound(self.manifests[&pod], &node);
            host.ask_on_node(&mut cycle, Hook::PostBind, &node);
            host.end_cycle(cycle);
            host.world_mut().apply(&bound);
            self.ends.push((pod, End::Bound { node, devices }));
        }
    }

    fn abort(&mut self, host: &mut Host, placements: Vec<Placement>, status: &Status) {
        for placement in placements.into_iter().rev() {
            self.ends.push((placement.pod(), End::Unreserved(status.clone())));
            placement.unreserve(host);
        }
    }
}
