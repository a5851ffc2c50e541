//! DynamicResources. The framework does this plugin's work, because it holds devices in the cache
//! and calls the plugins that choose among them.

use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Code, Hook, NodeId, Reuse};
use berth_devices::api::Readiness;
use berth_devices::{PodClaims, Refusal};
use jiff::Timestamp;

use super::claims_state::ClaimsState;
use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::effects::{ClaimBatch, PluginRequest, Request};
use super::profile::DynamicResources;
use super::status::Status;
use crate::clock::{Millis, millis};
use crate::configuration::{DynamicResourcesArgs, PluginIndex};
use crate::text::printable;

const MAX_REASON_BYTES: usize = 2048;

fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MIN)
}

impl Framework<'_> {
    /// Looks the pod's claims up before any PreFilter plugin runs, so that all can read its requests.
    pub(super) fn prepare_claims(&mut self) {
        let Some(DynamicResources { plugin, args }) = self.profile.dynamic_resources() else { return };
        let inventory = self.cache.inventory();
        let pod = self.cache.cluster().pod_at(self.cycle.pod);
        if !matches!(self.cycle.claims, ClaimsState::None) || !PodClaims::are_needed(pod, inventory) {
            return;
        }
        let ready_by = timestamp(self.now().saturating_sub(millis(args.binding_timeout())));
        let claims = match self.why_devices_are_unknown() {
            Some(reason) => Err(Refusal::Error(reason)),
            None => PodClaims::new(pod, inventory, ready_by),
        };
        self.cycle.claims = match claims {
            Ok(claims) => {
                for request in claims.describe(inventory, self.profile.reads_devices()) {
                    request.put(&mut self.cycle.input);
                }
                ClaimsState::Found(Box::new(claims))
            }
            Err(refusal) => ClaimsState::Refused(self.status_of(plugin, Hook::PreFilter, &refusal)),
        };
    }

    /// A claim in any namespace may hold any device.
    fn why_devices_are_unknown(&self) -> Option<String> {
        let kinds = berth_devices::api::KINDS.map(Into::into);
        let refusal = self.cache.refusal_of(&kinds).map(String::from);
        refusal.or_else(|| Some(self.unreadable.find_of_kinds(&kinds).next()?.to_string()))
    }

    pub(super) fn status_of(&self, plugin: PluginIndex, hook: Hook, refusal: &Refusal) -> Status {
        let (code, reason) = match refusal {
            Refusal::Unschedulable(reason) => (Code::UnschedulableAndUnresolvable, reason.to_string()),
            Refusal::Error(error) => {
                (Code::Error, format!("running {hook} plugin \"{}\": {error}", self.profile.plugin_name(plugin)))
            }
        };
        Status::of_plugin(plugin, code, printable(&reason, MAX_REASON_BYTES))
    }

    /// As [`send`](Self::send).
    pub(super) fn run_dynamic_resources(
        &mut self,
        plugin: PluginIndex,
        args: DynamicResourcesArgs,
        call: Call,
    ) -> Result<Code, Status> {
        if let Some(counter) = &self.profile.plugins()[plugin].evaluations[call.hook as usize] {
            counter.inc();
        }
        match (call.hook, &self.cycle.claims) {
            (Hook::PreEnqueue, _) => self.check_claims_exist(plugin),
            (Hook::PreFilter, ClaimsState::None) => Ok(Code::Skip),
            (Hook::PreFilter, ClaimsState::Refused(status)) => Err(status.clone()),
            (Hook::Sign, _) => Ok(self.sign_claims()),
            (Hook::Filter, _) => self.filter_by_claims(plugin, call.nodes),
            (Hook::Reserve, ClaimsState::Found(_)) => self.reserve_devices(plugin),
            (Hook::PreBind, ClaimsState::Reserved(_)) => self.write_claims(plugin, args),
            _ => Ok(Code::Success),
        }
    }

    fn check_claims_exist(&self, plugin: PluginIndex) -> Result<Code, Status> {
        if self.pod().resource_claims().is_empty() {
            return Ok(Code::Success);
        }
        let refusal =
            match (self.why_devices_are_unknown(), PodClaims::check_existence(self.pod(), self.cache.inventory())) {
                (Some(reason), _) => Refusal::Error(reason),
                (None, Err(reason)) => Refusal::Unschedulable(reason.into()),
                (None, Ok(())) => return Ok(Code::Success),
            };
        Err(self.status_of(plugin, Hook::PreEnqueue, &refusal))
    }

    fn sign_claims(&mut self) -> Code {
        let reply = &mut self.runtime.reply;
        reply.output.clear();
        reply.values[0] = Reuse::PerNode as i64;
        match &self.cycle.claims {
            ClaimsState::None => {}
            ClaimsState::Found(claims) => frame::put_record(&mut reply.output, Tag::Signature, &[&claims.signature()]),
            _ => reply.values[0] = Reuse::Never as i64,
        }
        Code::Success
    }

    fn filter_by_claims(&mut self, plugin: PluginIndex, nodes: &[NodeId]) -> Result<Code, Status> {
        let claims = match &self.cycle.claims {
            ClaimsState::Found(claims) => claims,
            ClaimsState::Refused(status) => return Err(status.clone()),
            _ => return Ok(Code::Skip),
        };
        let cluster = self.cache.cluster();
        let mut reasons = Vec::new();
        let mut verdicts = Vec::with_capacity(nodes.len());
        for node in nodes {
            let verdict = match claims.check(self.pod(), cluster.node_at(*node), self.cache.inventory()) {
                Ok(()) => Code::Success as i32,
                Err(Refusal::Unschedulable(reason)) => {
                    let position = reasons.iter().position(|known| *known == reason).unwrap_or(reasons.len());
                    if position == reasons.len() {
                        reasons.push(reason);
                    }
                    frame::verdict(Code::UnschedulableAndUnresolvable as u32, position as u32 + 1)
                }
                Err(error) => return Err(self.status_of(plugin, Hook::Filter, &error)),
            };
            verdicts.push(verdict);
        }
        let reply = &mut self.runtime.reply;
        reply.results = verdicts;
        reply.output.clear();
        for reason in reasons {
            frame::put_record(&mut reply.output, Tag::Reason, &[reason.as_bytes()]);
        }
        Ok(Code::Success)
    }

    /// Frees an allocation that keeps the pod off a node and that nobody uses, so that the next attempt can make another.
    pub(super) fn deallocate(&mut self, plugin: PluginIndex, diagnosis: &Diagnosis) -> Status {
        let refusal = |reason: &str| Status::of_plugin(plugin, Code::Unschedulable, reason);
        let ClaimsState::Found(claims) = &self.cycle.claims else { return refusal("") };
        let ours =
            diagnosis.rejections().iter().filter(|it| diagnosis.statuses()[it.status as usize].plugin == Some(plugin));
        let write = claims.deallocation(ours.map(|rejection| self.cache.cluster().node_at(rejection.node)));
        if claims.has_allocations() {
            self.cycle.set_rejection_apart();
        }
        let Some(write) = write.filter(|_| !self.cycle.is_dry) else { return refusal("still not schedulable") };
        self.request_writes(plugin, ClaimBatch { ticket: None, writes: vec![write], pod_status: None });
        refusal("deallocation of ResourceClaim completed")
    }

    /// For a member of a group that has no room: an allocation from an earlier attempt would tie it to some nodes.
    pub(crate) fn free_unused_claims(&mut self) {
        let Some(DynamicResources { plugin, .. }) = self.profile.dynamic_resources() else { return };
        self.prepare_claims();
        let ClaimsState::Found(claims) = &self.cycle.claims else { return };
        if let Some(write) = claims.deallocation(self.cache.cluster().nodes()) {
            self.request_writes(plugin, ClaimBatch { ticket: None, writes: vec![write], pod_status: None });
        }
    }

    fn reserve_devices(&mut self, plugin: PluginIndex) -> Result<Code, Status> {
        let ClaimsState::Found(claims) = std::mem::take(&mut self.cycle.claims) else { return Ok(Code::Success) };
        let Some(node) = self.pod().node().map(|node| node.id()) else { return Ok(Code::Success) };
        let choices = self.choose_devices(plugin, &claims, node)?;

        let on_node = self.cache.cluster().node_at(node);
        let outcome =
            claims.reserve(self.pod(), on_node, self.cache.inventory(), &choices.offers, timestamp(self.now()));
        let reservations = outcome.map_err(|refusal| match choices.last_narrowed_by {
            Some(chooser) => {
                let reason = format!(
                    "the devices that plugin {} chose do not satisfy the claims",
                    self.profile.plugin_name(chooser)
                );
                Status::of_plugin(chooser, Code::Unschedulable, printable(&reason, MAX_REASON_BYTES))
            }
            None => self.status_of(plugin, Hook::Reserve, &refusal),
        })?;
        for reservation in &reservations {
            self.cache.inventory_mut().hold(&reservation.key, &reservation.allocation);
        }
        self.cache.publish_devices();
        self.cycle.claims = ClaimsState::reserved(reservations);
        Ok(Code::Success)
    }

    /// Waits until the claims are written, and then until their devices are ready.
    fn write_claims(&mut self, plugin: PluginIndex, args: DynamicResourcesArgs) -> Result<Code, Status> {
        let now = self.now();
        let ticket = self.cycle.ticket();
        let ClaimsState::Reserved(reserved) = &mut self.cycle.claims else { return Ok(Code::Success) };
        if let Some(batch) = reserved.begin_writing(ticket, now) {
            self.request_writes(plugin, batch);
            return Ok(Code::Wait);
        }
        let ClaimsState::Reserved(reserved) = &self.cycle.claims else { return Ok(Code::Success) };
        let Some(since) = reserved.written_since() else { return Ok(Code::Wait) };
        let mut code = Code::Success;
        for reservation in reserved.reservations() {
            let error = match reservation.readiness(self.cache.inventory()) {
                Readiness::Ready => continue,
                Readiness::Waiting if now - since <= millis(args.binding_timeout()) => {
                    code = Code::Wait;
                    continue;
                }
                Readiness::Waiting => "device binding timeout".into(),
                Readiness::Failed(error) => error,
            };
            return Err(self.status_of(plugin, Hook::PreBind, &Refusal::Error(error)));
        }
        Ok(code)
    }

    /// Takes back what PreBind has written, for a pod that is known to have no node.
    pub(crate) fn undo_claim_writes(&mut self) {
        if let Some(DynamicResources { plugin, .. }) = self.profile.dynamic_resources()
            && let ClaimsState::Reserved(reserved) = &self.cycle.claims
            && let Some(batch) = reserved.undoing(self.cycle.ticket())
        {
            self.request_writes(plugin, batch);
        }
    }

    fn request_writes(&mut self, plugin: PluginIndex, batch: ClaimBatch) {
        // From this moment, so that no other pod finds the claim or its devices free.
        for write in &batch.writes {
            self.cache.inventory_mut().begin_write(write.key(), write.is_undoing());
        }
        let request = Request::WriteClaims { pod: self.pod_ref(), batch };
        self.effects.requests.push(PluginRequest { plugin: self.profile.plugins()[plugin].name.clone(), request });
    }

    /// At the end of the cycle. What is being written stays counted until the watch shows it.
    pub(super) fn let_devices_go(&mut self) {
        if let ClaimsState::Reserved(reserved) = std::mem::take(&mut self.cycle.claims) {
            for reservation in reserved.reservations() {
                self.cache.inventory_mut().let_go(&reservation.key);
            }
        }
    }
}
