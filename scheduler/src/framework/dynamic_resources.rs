//! DynamicResources. It is not on the SDK, because it holds devices in the cache.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Code, HeldClaim, Hook, NodeId, Pod, Reuse};
use berth_devices::api::Readiness;
use berth_devices::{CLAIM_STATUSES, ClaimWrite, Footprint, Offer, PodClaims, Refusal, Shortage, judge_devices_for};
use jiff::Timestamp;
use serde_json::json;

use super::claims_state::{ClaimsState, without_claim_statuses};
use super::cycle::Cycle;
use super::diagnosis::Diagnosis;
use super::effects::{ClaimBatch, PluginRequest, Request};
use super::environment::Environment;
use super::status::Status;
use crate::action::PodRef;
use crate::cache::PendingManifest;
use crate::clock::{Millis, millis};
use crate::configuration::{DynamicResourcesArgs, PluginIndex};
use crate::text::printable;

const MAX_REASON_BYTES: usize = 2048;

fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MIN)
}

/// Evicting pods cannot help a pod that is larger than the whole node.
fn code_of(shortage: &Shortage) -> Code {
    if shortage.exceeds_node { Code::UnschedulableAndUnresolvable } else { Code::Unschedulable }
}

/// The devices that the pod could get on its node, as the ChooseDevices plugins have left them.
#[derive(Default)]
pub(super) struct Choices {
    /// Empty if no plugin chooses.
    pub offers: Vec<Offer>,
    /// The last plugin that has ruled a device out.
    pub last_narrowed_by: Option<PluginIndex>,
}

/// The plugin, at work on one cycle.
pub(crate) struct DynamicResources<'a> {
    plugin: PluginIndex,
    args: DynamicResourcesArgs,
    cycle: &'a mut Cycle,
    env: &'a mut Environment,
}

impl<'a> DynamicResources<'a> {
    pub(super) fn new(
        plugin: PluginIndex,
        args: DynamicResourcesArgs,
        cycle: &'a mut Cycle,
        env: &'a mut Environment,
    ) -> Self {
        Self { plugin, args, cycle, env }
    }

    /// Looks the pod's claims up before any PreFilter plugin runs, so that all can read its requests.
    pub(super) fn prepare_claims(&mut self) {
        let inventory = self.env.cache.inventory();
        let pod = self.env.cluster().pod_at(self.cycle.pod());
        if !matches!(self.cycle.claims(), ClaimsState::None) || !PodClaims::are_needed(pod, inventory) {
            return;
        }
        let ready_by = timestamp(self.env.now().saturating_sub(millis(self.args.binding_timeout())));
        let claims = match self.why_devices_are_unknown() {
            Some(reason) => Err(Refusal::Error(reason)),
            None => self.check_devices_judged().and_then(|()| {
                PodClaims::new(pod, self.pod_json().as_deref(), self.env.cluster(), inventory, ready_by)
            }),
        };
        *self.cycle.claims_mut() = match claims {
            Ok(claims) => {
                for request in claims.describe(inventory, self.cycle.profile().reads_devices()) {
                    request.put(self.cycle.input_mut());
                }
                for (claim, allocation) in inventory.open_holds() {
                    let requests = allocation.devices.results.iter().map(|result| result.request.as_str());
                    let tag = if claim.namespace == pod.namespace() { Tag::HeldClaim } else { Tag::OtherHeldClaim };
                    HeldClaim::put(self.cycle.input_mut(), tag, &claim.namespace, &claim.name, requests);
                }
                ClaimsState::Found(Box::new(claims))
            }
            Err(refusal) => ClaimsState::Refused(self.status_of(Hook::PreFilter, &refusal)),
        };
    }

    /// Answers a call as a plugin would. Reserve and PostFilter need more than a call, and have methods of their own.
    pub(super) fn answer(&mut self, call: &Call) -> Result<Code, Status> {
        self.cycle.profile().plugin(self.plugin).count_evaluation(call.hook);
        match (call.hook, self.cycle.claims()) {
            (Hook::PreEnqueue, _) => self.check_claims_exist(),
            (Hook::PreFilter, ClaimsState::None) => Ok(Code::Skip),
            (Hook::PreFilter, ClaimsState::Refused(status)) => Err(status.clone()),
            (Hook::Sign, _) => Ok(self.sign()),
            (Hook::Filter, _) => self.filter(call.nodes),
            (Hook::NodeGroup | Hook::Score, _) => Ok(self.score(call)),
            (Hook::PreBind, ClaimsState::Reserved(_)) => self.pre_bind(),
            _ => Ok(Code::Success),
        }
    }

    fn pod(&self) -> Pod<'_> {
        self.env.cluster().pod_at(self.cycle.pod())
    }

    fn pod_json(&self) -> Option<Arc<str>> {
        self.env.cache.pending(self.cycle.pod()).map(PendingManifest::json)
    }

    /// An earlier leader may have written what the pod's devices take of their node.
    fn may_have_claim_statuses(&self) -> bool {
        self.pod_json().is_some_and(|json| json.contains(CLAIM_STATUSES))
    }

    fn pod_ref(&self) -> PodRef {
        self.env.cache.pod_ref(self.cycle.pod())
    }

    fn why_devices_are_unknown(&self) -> Option<String> {
        let kinds = berth_devices::api::KINDS.map(Into::into);
        let refusal = self.env.cache.refusal_of(&kinds).map(String::from);
        refusal.or_else(|| Some(self.env.unreadable.find_hiding_devices(self.pod())?.to_string()))
    }

    fn status_of(&self, hook: Hook, refusal: &Refusal) -> Status {
        let name = self.cycle.profile().plugin_name(self.plugin);
        let (code, reason) = match refusal {
            Refusal::Unschedulable(reason) => (Code::UnschedulableAndUnresolvable, reason.to_string()),
            Refusal::Error(error) => (Code::Error, format!("running {hook} plugin \"{name}\": {error}")),
        };
        Status::of_plugin(self.plugin, code, printable(&reason, MAX_REASON_BYTES))
    }

    fn check_claims_exist(&self) -> Result<Code, Status> {
        if self.pod().resource_claims().is_empty() {
            return Ok(Code::Success);
        }
        if let Some(reason) = self.why_devices_are_unknown() {
            return Err(self.status_of(Hook::PreEnqueue, &Refusal::Error(reason)));
        }
        match PodClaims::check_existence(self.pod(), self.env.cache.inventory()) {
            Ok(()) => {
                self.check_devices_judged().map(|()| Code::Success).map_err(|it| self.status_of(Hook::PreEnqueue, &it))
            }
            Err(reason) => Err(self.status_of(Hook::PreEnqueue, &Refusal::Unschedulable(reason.into()))),
        }
    }

    fn check_devices_judged(&self) -> Result<(), Refusal> {
        if self.env.behaviour.judges_devices_ahead && !judge_devices_for(self.pod(), self.env.cache.inventory()) {
            return Err(Refusal::Unschedulable("waiting for its device selectors to be evaluated".into()));
        }
        Ok(())
    }

    fn sign(&mut self) -> Code {
        let reply = &mut self.env.reply;
        reply.output.clear();
        reply.values[0] = Reuse::PerNode as i64;
        match self.cycle.claims() {
            ClaimsState::None => {}
            ClaimsState::Found(claims) => {
                frame::put_record(&mut reply.output, Tag::Signature, &[&claims.signature()]);
                // A node's score depends on the best preference among the other nodes.
                if claims.has_alternatives() {
                    reply.values[0] = Reuse::ScorePerGroup as i64;
                }
            }
            _ => reply.values[0] = Reuse::Never as i64,
        }
        Code::Success
    }

    fn filter(&mut self, nodes: &[NodeId]) -> Result<Code, Status> {
        let claims = match self.cycle.claims() {
            ClaimsState::Found(claims) => claims,
            ClaimsState::Refused(status) => return Err(status.clone()),
            _ => return Ok(Code::Skip),
        };
        let cluster = self.env.cluster();
        let pod = self.pod();
        let mut reasons = Vec::new();
        let mut verdicts = Vec::with_capacity(nodes.len());
        for node in nodes {
            let (code, reason) = match claims.check(pod, cluster.node_at(*node), self.env.cache.inventory()) {
                Ok(None) => {
                    verdicts.push(Code::Success as i32);
                    continue;
                }
                Ok(Some(shortage)) => (code_of(&shortage), Cow::from(shortage.reason)),
                Err(Refusal::Unschedulable(reason)) => (Code::UnschedulableAndUnresolvable, reason),
                Err(error) => return Err(self.status_of(Hook::Filter, &error)),
            };
            let position = reasons.iter().position(|known| *known == reason).unwrap_or(reasons.len());
            if position == reasons.len() {
                reasons.push(reason);
            }
            verdicts.push(frame::verdict(code as u32, position as u32 + 1));
        }
        let reply = &mut self.env.reply;
        reply.results = verdicts;
        reply.output.clear();
        for reason in reasons {
            frame::put_record(&mut reply.output, Tag::Reason, &[reason.as_bytes()]);
        }
        Ok(Code::Success)
    }

    /// Prefers the nodes that meet earlier `firstAvailable` alternatives. Nodes of one preference are a node group.
    fn score(&mut self, call: &Call) -> Code {
        let claims = match self.cycle.claims() {
            ClaimsState::Found(claims) if claims.has_alternatives() => claims,
            _ => return Code::Skip,
        };
        let cluster = self.env.cluster();
        let preference =
            |node: &NodeId| claims.preference(self.pod(), cluster.node_at(*node), self.env.cache.inventory());
        let mut scores = Vec::from_iter(call.nodes.iter().map(|node| preference(node) as i64));
        if call.hook == Hook::Score {
            berth_sdk::normalize(&mut scores, false);
        }
        self.env.reply.results = scores.into_iter().map(|score| score as i32).collect();
        Code::Success
    }

    /// Whether one of the pod's claims has devices already, so that an equal pod may fare differently.
    pub fn has_allocations(&self) -> bool {
        matches!(self.cycle.claims(), ClaimsState::Found(claims) if claims.has_allocations())
    }

    /// Frees an allocation that keeps the pod off a node and that nobody uses, so that the next attempt can make another.
    pub fn post_filter(&mut self, diagnosis: &Diagnosis) -> Status {
        let plugin = self.plugin;
        let refusal = |reason: &str| Status::of_plugin(plugin, Code::Unschedulable, reason);
        let ClaimsState::Found(claims) = self.cycle.claims() else { return refusal("") };
        let rejected = diagnosis.iter().filter(|(_, status)| status.plugin == Some(plugin));
        let write = claims.deallocation(rejected.map(|(node, _)| self.env.cluster().node_at(node)));
        let Some(write) = write.filter(|_| !self.cycle.is_dry()) else { return refusal("still not schedulable") };
        self.request_deallocation(write);
        refusal("deallocation of ResourceClaim completed")
    }

    /// For a pod that waits without PostFilter: an allocation from an earlier attempt would tie it to some nodes.
    pub fn free_unused_claims(&mut self) {
        self.prepare_claims();
        let ClaimsState::Found(claims) = self.cycle.claims() else { return };
        if let Some(write) = claims.deallocation(self.env.cluster().nodes()) {
            self.request_deallocation(write);
        }
    }

    /// The devices that each request could get on the node where the pod is assumed.
    pub(super) fn offers(&self) -> Result<Vec<Offer>, Status> {
        let (ClaimsState::Found(claims), Some(node)) = (self.cycle.claims(), self.pod().node()) else {
            return Ok(Vec::new());
        };
        let offers = claims.offers(self.pod(), node, self.env.cache.inventory());
        offers.map_err(|refusal| self.status_of(Hook::Reserve, &refusal))
    }

    /// Holds devices for the pod on the node where it is assumed.
    pub(super) fn reserve(&mut self, choices: &Choices) -> Result<(), Status> {
        let (ClaimsState::Found(claims), Some(node)) = (self.cycle.claims(), self.pod().node()) else { return Ok(()) };
        let now = timestamp(self.env.now());
        let outcome = claims.reserve(self.pod(), node, self.env.cache.inventory(), &choices.offers, now);
        let reservations = outcome.map_err(|refusal| match choices.last_narrowed_by {
            Some(chooser) => {
                let name = self.cycle.profile().plugin_name(chooser);
                let reason = format!("the devices that plugin {name} chose do not satisfy the claims");
                Status::of_plugin(chooser, Code::Unschedulable, printable(&reason, MAX_REASON_BYTES))
            }
            None => self.status_of(Hook::Reserve, &refusal),
        })?;
        let footprint = claims.footprint(&reservations, self.env.cache.inventory());
        let footprint = footprint.map_err(|refusal| self.status_of(Hook::Reserve, &refusal))?;
        if let Some(footprint) = &footprint {
            self.take_room(footprint)?;
        }
        for reservation in &reservations {
            self.env.cache.inventory_mut().hold(&reservation.key, &reservation.allocation);
        }
        self.env.cache.publish_devices();
        let statuses = footprint.map(|footprint| footprint.statuses().clone());
        let statuses = statuses.or_else(|| self.may_have_claim_statuses().then(|| json!([])));
        *self.cycle.claims_mut() = ClaimsState::reserved(reservations, statuses);
        Ok(())
    }

    /// Counts the devices' CPU and memory against the node. Plugins may have chosen other devices than Filter did.
    fn take_room(&mut self, footprint: &Rc<Footprint>) -> Result<(), Status> {
        if let Some(shortage) = self.pod().node().and_then(|node| footprint.shortage_on(node, self.pod())) {
            let reason = printable(&shortage.reason.replace('\n', ", "), MAX_REASON_BYTES);
            return Err(Status::of_plugin(self.plugin, code_of(&shortage), reason));
        }
        let outcome = self.env.cache.set_footprint(self.cycle.pod(), Rc::clone(footprint));
        outcome.map_err(|full| self.status_of(Hook::Reserve, &Refusal::Error(full.to_string())))
    }

    /// Waits until the claims are written, and then until their devices are ready.
    fn pre_bind(&mut self) -> Result<Code, Status> {
        let now = self.env.now();
        let ticket = self.cycle.ticket();
        let pod = self.pod_ref();
        let ClaimsState::Reserved(reserved) = self.cycle.claims_mut() else { return Ok(Code::Success) };
        if let Some(batch) = reserved.begin_writing(pod, ticket, now) {
            self.request_writes(batch);
            return Ok(Code::Wait);
        }
        let ClaimsState::Reserved(reserved) = self.cycle.claims() else { return Ok(Code::Success) };
        let Some(since) = reserved.written_since() else { return Ok(Code::Wait) };
        let mut code = Code::Success;
        for reservation in reserved.reservations() {
            let error = match reservation.readiness(self.env.cache.inventory()) {
                Readiness::Ready => continue,
                Readiness::Waiting if now - since <= millis(self.args.binding_timeout()) => {
                    code = Code::Wait;
                    continue;
                }
                Readiness::Waiting => "device binding timeout".into(),
                Readiness::Failed(error) => error,
            };
            return Err(self.status_of(Hook::PreBind, &Refusal::Error(error)));
        }
        Ok(code)
    }

    /// Takes back what PreBind has written, for a pod that is known to have no node.
    pub(super) fn undo_writes(&mut self) {
        if let ClaimsState::Reserved(reserved) = self.cycle.claims()
            && let Some(batch) = reserved.undoing(self.pod_ref(), self.cycle.ticket())
        {
            self.request_writes(batch);
        }
    }

    /// Gives up the devices at the end of the cycle. What is being written stays counted until the watch shows it.
    pub(super) fn let_go(&mut self) {
        if let ClaimsState::Reserved(reserved) = std::mem::take(self.cycle.claims_mut()) {
            for reservation in reserved.reservations() {
                self.env.cache.inventory_mut().let_go(&reservation.key);
            }
        }
    }

    fn request_deallocation(&mut self, write: ClaimWrite) {
        let pod_status = self.may_have_claim_statuses().then(without_claim_statuses);
        self.request_writes(ClaimBatch { pod: self.pod_ref(), ticket: None, writes: vec![write], pod_status });
    }

    fn request_writes(&mut self, batch: ClaimBatch) {
        // The writes count from this moment, so that no other pod finds the claim or its devices free.
        for write in &batch.writes {
            self.env.cache.inventory_mut().begin_write(write.key(), write.is_undoing());
        }
        let plugin = self.cycle.profile().plugin(self.plugin).name().clone();
        self.env.effects.requests.push(PluginRequest { plugin, request: Request::WriteClaims(batch) });
    }
}
