//! Does to new objects what the API server and the controllers would.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::admission::Admission;
use super::defaults;
use super::kinds::Wanted;
use super::manifest::Manifest;
use super::names::Names;
use super::object::Object;
use super::resource_claims::ClaimTemplates;
use super::schema::Schemas;
use super::volumes::{self, Volumes};
use super::warnings::Warnings;
use super::workloads::{MAX_CREATED_BYTES, Plan, Workloads};

pub fn apply(mut objects: Vec<Object>, wanted: &Wanted, warnings: &mut Warnings) -> Result<Vec<Manifest>> {
    let mut names = Names::assign(&mut objects)?;
    let admission = Admission::new(&objects)?;
    let volumes = Volumes::new(&objects)?;
    let claim_templates = ClaimTemplates::new(&objects)?;
    let mut workloads = Workloads::new(&objects, &mut names)?;

    let manifests = Vec::with_capacity(objects.len());
    let mut output =
        Output { wanted, schemas: Schemas::default(), volumes, claim_templates, names, manifests, created_bytes: 0 };
    for object in objects {
        let origin = object.origin();
        let plan = workloads.take_plan(&object);
        let mut warn = |text: String| warnings.push(format!("{origin}: {text}"));
        output.add(object, plan, &admission, &mut warn).context(origin)?;
    }
    let mut manifests = output.manifests;
    if wanted.includes("v1", "Namespace") {
        manifests.extend(implied_namespaces(&manifests));
    }
    Ok(manifests)
}

struct Output<'a> {
    wanted: &'a Wanted,
    schemas: Schemas,
    volumes: Volumes,
    claim_templates: ClaimTemplates,
    names: Names,
    manifests: Vec<Manifest>,
    created_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Creator {
    User,
    Controller,
}

impl Output<'_> {
    fn add(
        &mut self,
        object: Object,
        plan: Option<Plan>,
        admission: &Admission,
        warn: &mut dyn FnMut(String),
    ) -> Result<()> {
        let origin = object.origin();
        let new_tree = if object.is_applied { None } else { Some(object.tree()?) };
        if let Some(tree) = &new_tree {
            self.schemas.check(&object, tree, warn)?;
        }
        match plan {
            Some(Plan::Expand(expansion)) => {
                let mut emit = |part: &str, tree| self.create(&format!("{origin}{part}"), tree, Creator::Controller);
                return expansion.run(&object, admission, &mut emit, warn);
            }
            Some(Plan::Warn(warning)) => warn(warning.into()),
            None => {}
        }
        if let Some(mut tree) = new_tree {
            admission.admit(&mut tree, warn)?;
            return self.create(&origin, tree, Creator::User);
        }
        // A dump may have been taken before the controller got to a pod.
        if object.is("Pod") && !self.claim_templates.is_empty() && object.json.contains("resourceClaimTemplateName") {
            let mut tree = object.tree()?;
            self.create_resource_claims(&origin, &mut tree)?;
            self.manifests.push(Manifest::new(origin, &tree));
        } else if self.wanted.includes(&object.api_version, &object.kind) {
            let Object { api_version, kind, namespace, name, json, .. } = object;
            self.manifests.push(Manifest { origin, api_version, kind, namespace, name, json });
        }
        Ok(())
    }

    fn create_resource_claims(&mut self, origin: &str, pod: &mut Value) -> Result<()> {
        for claim in self.claim_templates.make_claims(pod, &mut self.names) {
            self.create(&format!("{origin} (its ResourceClaimTemplate)"), claim, Creator::Controller)?;
        }
        Ok(())
    }

    fn create(&mut self, origin: &str, mut tree: Value, creator: Creator) -> Result<()> {
        for claim in volumes::ephemeral_claims(&tree)? {
            self.create(origin, claim, Creator::Controller)?;
        }
        self.create_resource_claims(origin, &mut tree)?;
        self.volumes.admit(&mut tree);
        let manifest = Manifest::new(origin.into(), &tree);
        self.created_bytes += manifest.json.len();
        ensure!(self.created_bytes <= MAX_CREATED_BYTES, "the new objects come to more than 2 GiB");

        // A controller uses the claim that it finds.
        let Manifest { api_version, kind, namespace, name, .. } = &manifest;
        if creator == Creator::Controller && kind == "PersistentVolumeClaim" && !self.names.take(kind, namespace, name)
        {
            return Ok(());
        }
        if self.wanted.includes(api_version, kind) {
            self.manifests.push(manifest);
        }
        Ok(())
    }
}

/// A namespace selector can only match a namespace that exists.
fn implied_namespaces(manifests: &[Manifest]) -> Vec<Manifest> {
    let given = manifests.iter().filter(|manifest| manifest.is_core("Namespace"));
    let mut known: HashSet<_> = given.map(|namespace| &namespace.name).collect();
    let mut implied = Vec::new();
    for pod in manifests.iter().filter(|manifest| manifest.is_core("Pod")) {
        if known.insert(&pod.namespace) {
            let mut tree = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": pod.namespace}});
            defaults::apply("Namespace", &mut tree);
            implied.push(Manifest::new(format!("{} (its namespace)", pod.origin), &tree));
        }
    }
    implied
}
