//! Taking some pods through every hook, in the order of a scheduler.

use std::collections::{BTreeSet, HashMap};

use berth_abi::frame::{self, MAX_PERMIT_WAIT, Tag};
use berth_abi::{Code, PodId};
use serde_json::Value as Json;

use super::binding::{Bindings, End, Placement};
use super::group::{FormedGroup, form_group};
use super::host::{Host, Request};
use super::phases::{self, Statuses};
use super::pod_cycle::PodCycle;
use super::preemption::{Nomination, make_room};
use super::queue::Queue;
use super::reuse::{Memo, Promise, Search, Selection};
use crate::status::Status;

/// What became of one pod in [`Harness::schedule`](super::Harness::schedule).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The node to which the pod was bound.
    pub node: Option<String>,
    /// Success if the pod was bound, and otherwise what stopped it. If no node fits, each line is one reason.
    pub status: Status,
    /// The names of the devices that the pod got.
    pub devices: Vec<String>,
    /// The names of the pods that were evicted for the pod.
    pub victims: Vec<String>,
    /// What the plugin asked for in the pod's cycles, as in [`take_requests`](super::Harness::take_requests).
    pub requests: Vec<Vec<String>>,
}

struct Scheduler<'a> {
    host: &'a mut Host,
    queue: Queue,
    memo: Memo,
    bindings: Bindings<'a>,
    /// The node on which room has been made for a pod.
    nominations: HashMap<PodId, String>,
    outcomes: HashMap<PodId, Outcome>,
}

/// Where a pod may go.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Alone,
    /// The nodes of its group's domain.
    Domain(&'a [String]),
}

/// How a search for a node has ended, if no hook failed.
enum Found {
    Node(String),
    NoneFits(Statuses),
    /// More room would not help, so PostFilter does not run.
    Hopeless(Status),
}

pub(super) fn schedule<'a>(host: &'a mut Host, manifests: &'a [Json]) -> Vec<Outcome> {
    let first_request = host.requests().len();
    let pods = Vec::from_iter(manifests.iter().map(|manifest| host.add_pending(manifest)));
    let blank = Outcome { node: None, status: Status::SUCCESS, devices: vec![], victims: vec![], requests: vec![] };
    let mut scheduler = Scheduler {
        queue: Queue::default(),
        memo: Memo::default(),
        bindings: Bindings::new(host, pods.iter().copied().zip(manifests).collect()),
        nominations: HashMap::new(),
        outcomes: pods.iter().map(|pod| (*pod, blank.clone())).collect(),
        host,
    };
    assert_eq!(scheduler.outcomes.len(), pods.len(), "two of the pods have the same name");
    scheduler.run(&pods);

    let requests = &scheduler.host.requests()[first_request..];
    let outcome_of = |pod: &PodId| Outcome {
        requests: requests.iter().filter(|request| request.pod == *pod).map(Request::words).collect(),
        ..scheduler.outcomes[pod].clone()
    };
    pods.iter().map(outcome_of).collect()
}

impl Scheduler<'_> {
    fn run(&mut self, pods: &[PodId]) {
        for pod in pods {
            self.admit(*pod);
        }
        loop {
            self.bindings.settle(self.host);
            if let Some(pod) = self.queue.pop(self.host) {
                self.attempt(pod);
            } else if !self.bindings.expire_first(self.host) {
                break;
            }
        }
        for (pod, end) in self.bindings.take_ends() {
            let outcome = self.outcome(pod);
            match end {
                End::Bound { node, devices } => {
                    outcome.node = Some(node);
                    outcome.devices = devices;
                }
                End::Unreserved(status) => outcome.status = status,
            }
        }
    }

    fn outcome(&mut self, pod: PodId) -> &mut Outcome {
        self.outcomes.get_mut(&pod).expect("only the given pods are queued")
    }

    fn admit(&mut self, pod: PodId) {
        if let Err(status) = self.queue.admit(self.host, pod) {
            self.outcome(pod).status = status;
        }
    }

    fn attempt(&mut self, pod: PodId) {
        let mut cycle = self.host.begin_cycle(pod);
        let result = match form_group(self.host, &mut cycle) {
            Ok(None) => self.attempt_alone(cycle),
            Ok(Some(group)) => return self.attempt_group(cycle, &group),
            Err(rejection) if rejection.code().is_rejection() => {
                let rejections = phases::same_status(&self.host.world().node_names(), &rejection);
                self.post_filter(cycle, &rejections)
            }
            Err(failure) => Err(failure),
        };
        if let Err(status) = result {
            self.outcome(pod).status = status;
        }
    }

    fn attempt_alone(&mut self, mut cycle: PodCycle) -> Result<(), Status> {
        match self.find_node(&mut cycle, Scope::Alone) {
            Ok(Found::Node(node)) => {
                let placement = Placement::reserve(self.host, cycle, node)?;
                self.bindings.permit(self.host, vec![placement], MAX_PERMIT_WAIT);
                Ok(())
            }
            Ok(Found::NoneFits(rejections)) => self.post_filter(cycle, &rejections),
            Ok(Found::Hopeless(status)) | Err(status) => {
                self.host.end_cycle(cycle);
                Err(status)
            }
        }
    }

    /// Runs PreFilter to Score.
    fn find_node(&mut self, cycle: &mut PodCycle, scope: Scope) -> Result<Found, Status> {
        let nodes = match scope {
            Scope::Alone => self.host.world().node_names(),
            Scope::Domain(nodes) => nodes.to_vec(),
        };
        let pre_filtered = phases::pre_filter(self.host, cycle, &nodes, &[])?;
        if pre_filtered.is_hopeless {
            return Ok(Found::Hopeless(pre_filtered.status));
        }
        if nodes.is_empty() {
            return Ok(Found::Hopeless(Status::unresolvable("no nodes available to schedule pods")));
        }
        let mut left = pre_filtered.left;
        let mut rejections = pre_filtered.rejections;
        let nominated = self.nominations.remove(&cycle.pod());
        let is_every_node_left = matches!(scope, Scope::Alone) && rejections.is_empty() && nominated.is_none();
        let promise = if is_every_node_left { Promise::ask(self.host, cycle)? } else { Promise::NONE };

        // The nominated node is tried first, by itself.
        let first = Vec::from_iter(left.extract_if(.., |node| Some(&*node) == nominated.as_ref()));
        let mut search = Search { host: self.host, cycle, promise };
        for nodes in [first, left] {
            match self.memo.select(&mut search, &nodes)? {
                Selection::Node(node) => return Ok(Found::Node(node)),
                Selection::NoneFits(statuses) => rejections.extend(statuses),
            }
        }
        Ok(Found::NoneFits(rejections))
    }

    /// `Ok` if victims have left, and the pod is to be tried again.
    fn post_filter(&mut self, mut cycle: PodCycle, rejections: &Statuses) -> Result<(), Status> {
        let pod = cycle.pod();
        let room = make_room(self.host, &mut cycle, rejections);
        self.host.end_cycle(cycle);
        let Nomination { node, victims } = room.map_err(|status| no_fit(rejections, &status))?;
        if victims.is_empty() {
            return Err(no_fit(rejections, &Status::SUCCESS));
        }
        for victim in victims {
            let name = self.host.world().pod(victim).name().to_owned();
            self.outcome(pod).victims.push(name);
            if !self.bindings.reject(self.host, victim, &Status::unschedulable("preempted")) {
                self.host.world_mut().delete_pod(victim);
            }
        }
        self.nominations.insert(pod, node);
        self.queue.admit(self.host, pod)
    }

    /// `cycle` is that of the member whose turn has come.
    fn attempt_group(&mut self, mut cycle: PodCycle, group: &FormedGroup) {
        let world = self.host.world();
        let mut members = vec![cycle.pod()];
        members.extend(self.queue.take(|pod| group.members.iter().any(|uid| uid == world.pod(pod).uid())));
        if let Err(status) = self.place_group(&mut cycle, group, &members) {
            for member in members {
                self.outcome(member).status = status.clone();
            }
        }
        self.host.end_cycle(cycle);
    }

    fn place_group(&mut self, cycle: &mut PodCycle, group: &FormedGroup, members: &[PodId]) -> Result<(), Status> {
        let needed = usize::try_from(group.needed).unwrap_or(0).max(1);
        let fewest = members.get(..needed).ok_or_else(|| Status::unresolvable("too few members are pending"))?;
        self.check_total(cycle, fewest)?;

        let everywhere = self.host.world().node_names();
        let anywhere = [Vec::new()];
        let domains = if group.domain_nodes.is_empty() { &anywhere[..] } else { &group.domain_nodes };
        let mut obstacle = Status::SUCCESS;
        for domain in domains {
            let nodes = if domain.is_empty() { &everywhere } else { domain };
            let mut placements = Vec::new();
            let mut spares = Vec::new();
            for member in members {
                match self.place_member(*member, nodes) {
                    Ok(placement) => placements.push(placement),
                    Err(status) => {
                        obstacle = status;
                        spares.push(*member);
                    }
                }
                if obstacle.code() == Code::Error || members.len() - spares.len() < needed {
                    break;
                }
            }
            if placements.len() >= needed && obstacle.code() != Code::Error {
                for spare in spares {
                    self.outcome(spare).status = obstacle.clone();
                }
                self.bindings.permit(self.host, placements, group.timeout_millis);
                return Ok(());
            }
            placements.into_iter().rev().for_each(|placement| placement.unreserve(self.host));
            self.bindings.drop_requests(self.host);
            if obstacle.code() == Code::Error {
                break;
            }
        }
        Err(obstacle)
    }

    /// Runs PreFilter once for the members' total.
    fn check_total(&mut self, cycle: &mut PodCycle, members: &[PodId]) -> Result<(), Status> {
        let mut input = Vec::new();
        for member in members.iter().map(|member| self.host.world().pod(*member)) {
            frame::put_record(&mut input, Tag::Member, &[member.uid().as_bytes(), member.name().as_bytes()]);
        }
        let total = phases::pre_filter(self.host, cycle, &[], &input)?;
        if total.is_hopeless { Err(total.status) } else { Ok(()) }
    }

    /// Takes a member up to Reserve, in a cycle of its own.
    fn place_member(&mut self, member: PodId, domain: &[String]) -> Result<Placement, Status> {
        let mut cycle = self.host.begin_cycle(member);
        let obstacle = match self.find_node(&mut cycle, Scope::Domain(domain)) {
            Ok(Found::Node(node)) => return Placement::reserve(self.host, cycle, node),
            Ok(Found::NoneFits(rejections)) => no_fit(&rejections, &Status::SUCCESS),
            Ok(Found::Hopeless(status)) | Err(status) => status,
        };
        self.host.end_cycle(cycle);
        Err(obstacle)
    }
}

/// The nodes' distinct reasons, and then PostFilter's.
fn no_fit(rejections: &Statuses, post_filter: &Status) -> Status {
    let distinct = BTreeSet::from_iter(rejections.values().map(Status::reason));
    let reasons = distinct.into_iter().chain([post_filter.reason()]).filter(|reason| !reason.is_empty());
    Status::unschedulable(Vec::from_iter(reasons).join("\n"))
}
