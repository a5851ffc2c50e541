//! A pod that stands for a replacement which does not exist yet. No lookup finds it, and no node counts it.

use std::rc::Rc;

use berth_abi::{Hook, Kind, NodeId, PodId};
use berth_devices::RenewedClaims;
use berth_objects::{Document, PodRecord};
use berth_snapshot::Full;

use crate::framework::filter::find_feasible;
use crate::framework::{self, Cycle, Environment};
use crate::ingest;

pub(super) struct StandIn {
    pod: PodId,
    claims: RenewedClaims,
    /// `None` if no plugin reads it, or if it is not known.
    document: Option<Rc<Document>>,
}

impl StandIn {
    /// For a running pod with this JSON. It must be [released](Self::release).
    pub fn from_json(original: PodId, json: &str, env: &mut Environment) -> anyhow::Result<Self> {
        let mut record = PodRecord::parse(json)?;
        let is_read = env.profile_of(original).is_some_and(|profile| profile.reads_pod_document_at(Hook::ALL));
        let document = is_read.then(|| ingest::document(&Kind::POD.into(), json)).transpose()?;
        if env.profiles.watched_kinds().form(Kind::POD).document != ingest::Keep::Nothing {
            record.document = Some(ingest::document(&Kind::POD.into(), json)?);
        }
        Ok(Self { document: document.map(Rc::new), ..Self::from_record(original, &record, env)? })
    }

    /// As [`from_json`](Self::from_json), for one that only holds room.
    pub fn from_record(original: PodId, record: &PodRecord, env: &mut Environment) -> Result<Self, Full> {
        let claims = env.cache.renew_claims(original, RenewedClaims::beside);
        match env.cache.add_absent_pod(&record.replacement(|claim| claims.name_for(claim))) {
            Ok(pod) => Ok(Self { pod, claims, document: None }),
            Err(full) => {
                claims.undo(env.cache.inventory_mut());
                Err(full)
            }
        }
    }

    pub fn pod(&self) -> PodId {
        self.pod
    }

    /// Keeps the nodes that every plugin allows. An error says why none is left.
    pub fn narrow(&self, nodes: &mut Vec<NodeId>, env: &mut Environment) -> Result<(), String> {
        let profile = Rc::clone(env.profile_of(self.pod).ok_or("no profile serves the pod")?);
        let asked = nodes.len();
        env.cache.publish_devices();
        let mut cycle = Cycle::new(env.ids.next_cycle(), profile, self.pod, self.document.clone(), env.now());
        let diagnosis = framework::run(&mut cycle, env, |framework| {
            framework.set_dry(true);
            find_feasible(framework, nodes)
        });
        framework::end_cycle(cycle, env);
        let diagnosis = diagnosis.map_err(|status| status.message())?;
        if nodes.is_empty() { Err(diagnosis.message(asked)) } else { Ok(()) }
    }

    pub fn release(self, env: &mut Environment) {
        env.cache.release_pod(self.pod);
        self.claims.undo(env.cache.inventory_mut());
    }
}
