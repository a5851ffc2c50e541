//! Turning objects into manifests, each after the claims that controllers make for it.

use anyhow::{Result, ensure};
use berth_objects::BuiltIn;
use serde_json::Value;

use super::limits::{Quotas, Ranges};
use super::names::Names;
use super::resource_claims::ClaimTemplates;
use super::volume_matching;
use super::volumes::{self, Volumes};
use super::workloads::{MAX_CREATED_BYTES, Made};
use crate::read::json::{set, text};
use crate::read::object::Object;
use crate::read::wanted::Wanted;
use crate::read::{Manifest, Turn};

#[derive(Clone)]
pub struct Creation {
    wanted: Wanted,
    volumes: Volumes,
    claim_templates: ClaimTemplates,
    ranges: Ranges,
    /// They count only claims here. Pods come and go, and so pass the `Gate`.
    quotas: Quotas,
    /// Why each refused claim is missing.
    refusals: Vec<String>,
    names: Names,
    manifests: Vec<Manifest>,
    /// The positions of the PersistentVolumeClaims that state no phase.
    new_claims: Vec<usize>,
    created_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Creator {
    User,
    Controller,
}

impl Creation {
    pub fn new(objects: &[Object], names: Names, wanted: Wanted) -> Result<Self> {
        let mut quotas = Quotas::default();
        for quota in objects.iter().filter(|object| object.is(BuiltIn::ResourceQuota)) {
            quotas.add(&quota.tree()?);
        }
        for claim in objects.iter().filter(|object| object.is(BuiltIn::PersistentVolumeClaim) && object.is_applied()) {
            if quotas.apply_to(claim.namespace()) {
                quotas.count(&claim.title(), &claim.tree()?);
            }
        }
        Ok(Self {
            ranges: Ranges::new(objects)?,
            quotas,
            refusals: Vec::new(),
            wanted,
            volumes: Volumes::new(objects)?,
            claim_templates: ClaimTemplates::new(objects)?,
            names,
            manifests: Vec::with_capacity(objects.len()),
            new_claims: Vec::new(),
            created_bytes: 0,
        })
    }

    /// The manifests made since the last call. New claims are bound to the volumes in the same batch.
    pub fn take_manifests(&mut self) -> Result<Vec<Manifest>> {
        let mut manifests = std::mem::take(&mut self.manifests);
        volume_matching::bind(&mut manifests, &std::mem::take(&mut self.new_claims))?;
        Ok(manifests)
    }

    /// Why the API server has refused each claim since the last call.
    pub fn take_refusals(&mut self) -> Vec<String> {
        std::mem::take(&mut self.refusals)
    }

    /// Takes an object that has been through an API server.
    pub fn keep(&mut self, object: Object) -> Result<()> {
        // A dump may have been taken before the controller got to a pod.
        if object.is(BuiltIn::Pod)
            && !self.claim_templates.is_empty()
            && object.json().contains("resourceClaimTemplateName")
        {
            let origin = object.origin();
            let mut tree = object.tree()?;
            self.create_resource_claims(&origin, &mut tree)?;
            self.manifests.push(Manifest::new(origin, &tree));
        } else if self.wanted.includes(object.api_version(), object.kind()) {
            self.manifests.push(object.into_manifest());
        }
        Ok(())
    }

    /// For a pod whose controller did not take its name from the names in use.
    pub fn rename_if_taken(&mut self, pod: &mut Value) {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
        if !self.names.take("Pod", namespace, name) {
            let free = self.names.generate("Pod", namespace, &format!("{name}-"));
            set(pod, &["metadata"], "name", free);
        }
    }

    pub fn create_pod(&mut self, origin: &str, made: Made, turn: Turn) -> Result<()> {
        for claim in made.claims {
            self.create(&format!("{origin} (claim template)"), claim, Creator::Controller)?;
        }
        self.create(&format!("{origin} (pod template)"), made.pod, Creator::Controller)?;
        if let Some(pod) = self.manifests.last_mut().filter(|_| turn != Turn::default()) {
            let refusal = pod.turn.take().and_then(|turn| turn.refusal);
            pod.turn = Some(Box::new(Turn { refusal, ..turn }));
        }
        Ok(())
    }

    fn create_resource_claims(&mut self, origin: &str, pod: &mut Value) -> Result<()> {
        for claim in self.claim_templates.make_claims(pod, &mut self.names) {
            self.create(&format!("{origin} (its ResourceClaimTemplate)"), claim, Creator::Controller)?;
        }
        Ok(())
    }

    pub fn create(&mut self, origin: &str, mut tree: Value, creator: Creator) -> Result<()> {
        for claim in volumes::ephemeral_claims(&tree)? {
            self.create(origin, claim, Creator::Controller)?;
        }
        self.create_resource_claims(origin, &mut tree)?;
        let states_phase = tree["status"].get("phase").is_some();
        self.volumes.admit(&mut tree);
        let mut manifest = Manifest::new(origin.into(), &tree);
        self.created_bytes += manifest.json.len();
        ensure!(self.created_bytes <= MAX_CREATED_BYTES, "the new objects come to more than 2 GiB");

        // A controller uses the claim that it finds.
        let Manifest { api_version, kind, namespace, name, .. } = &manifest;
        let is_claim = manifest.is_core("PersistentVolumeClaim");
        let is_found = creator == Creator::Controller && is_claim && !self.names.take(kind, namespace, name);
        if is_found || !self.wanted.includes(api_version, kind) {
            return Ok(());
        }
        if is_claim && !states_phase {
            let title = format!("{kind} {namespace}/{name}");
            if let Err(why) = self.ranges.check(&tree).and_then(|()| self.quotas.admit(&title, &tree)) {
                self.refusals.push(format!("{title}: it is not created: {why}"));
                return Ok(());
            }
            self.new_claims.push(self.manifests.len());
        }
        let is_new_pod =
            manifest.is_core("Pod") && tree["metadata"].get("uid").is_none() && tree["spec"].get("nodeName").is_none();
        if is_new_pod && let Err(why) = self.ranges.check(&tree) {
            manifest.turn = Some(Box::new(Turn { refusal: Some(why), ..Turn::default() }));
        }
        self.manifests.push(manifest);
        Ok(())
    }
}
