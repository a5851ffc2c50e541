//! The pods of one role.

use anyhow::{Context, Result, bail};
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use super::fields::{self, count, field_name};
use super::spark;
use crate::controllers::admission::Admission;
use crate::controllers::workloads::templates;
use crate::read::defaults;
use crate::read::json::{default_all, list, set, text};
use crate::read::operators::{Operator, Place, Role, Template};

/// A role, as one object fills it.
pub struct Cast {
    operator: &'static Operator,
    role: &'static Role,
    name: String,
    /// Where the role's fields are.
    pointer: String,
    /// Where the template is, for messages.
    field: String,
    pod: Value,
    groups: u32,
    group_size: u32,
    /// With the pods of other roles.
    whole_group_size: u32,
}

/// A role's name, and where its fields are.
struct Found {
    name: String,
    pointer: String,
}

fn find(place: &Place, root: &str, object: &Value) -> Result<Vec<Found>> {
    Ok(match place {
        Place::One { at, name } => {
            let found = |_| Found { name: (*name).into(), pointer: format!("{root}{at}") };
            Vec::from_iter(fields::optional(object, root, at)?.map(found))
        }
        Place::Map(at) => {
            let roles = fields::typed(object, root, at, "a mapping", Value::as_object)?;
            let keys = roles.into_iter().flat_map(|roles| roles.keys());
            keys.map(|key| Found { name: key.to_lowercase(), pointer: format!("{root}{at}/{key}") }).collect()
        }
        Place::List { at, name_at } => {
            let found = |(position, role): (usize, &Value)| Found {
                name: role.pointer(name_at).map_or_else(|| position.to_string(), |name| text(name).into()),
                pointer: format!("{root}{at}/{position}"),
            };
            fields::typed(object, root, at, "a list", Value::as_array)?
                .into_iter()
                .flatten()
                .enumerate()
                .map(found)
                .collect()
        }
    })
}

/// Keeps the pod with those that have its value of the label, and away from those that have another.
fn claim_domain(pod: &mut Value, label: &str, topology_key: &str) {
    let own = [pod["metadata"]["labels"][label].clone()];
    let together = json!([{"key": label, "operator": "In", "values": own}]);
    let apart = json!([{"key": label, "operator": "Exists"}, {"key": label, "operator": "NotIn", "values": own}]);
    for (kind, expressions) in [("podAffinity", together), ("podAntiAffinity", apart)] {
        if let Some(terms) = list(pod, &["spec", "affinity", kind], "requiredDuringSchedulingIgnoredDuringExecution") {
            terms.push(json!({"topologyKey": topology_key, "labelSelector": {"matchExpressions": expressions}}));
        }
    }
}

impl Cast {
    pub fn all_of(object: &Value, operator: &'static Operator) -> Result<Vec<Self>> {
        let mut casts = Vec::new();
        for role in operator.roles {
            for found in find(&role.at, operator.root, object)? {
                casts.push(Self::new(operator, role, found, object)?);
            }
        }
        let whole_group_size = casts.iter().map(|cast| cast.group_size).max().unwrap_or(0);
        Ok(casts.into_iter().map(|cast| Self { whole_group_size, ..cast }).collect())
    }

    fn new(
        operator: &'static Operator,
        role: &'static Role,
        Found { name, pointer }: Found,
        object: &Value,
    ) -> Result<Self> {
        let (field, template) = match role.template {
            Template::OfSpark => (format!("spec.{name}"), spark::template(&object["spec"], &name)?),
            Template::At(places) => {
                let places = Vec::from_iter(places.iter().map(|place| format!("{pointer}{place}")));
                let found = places.iter().find_map(|place| Some((place, object.pointer(place)?)));
                let Some((place, template)) = found.filter(|(_, template)| template["spec"].is_object()) else {
                    bail!("{}.spec: it is missing", field_name(places.last().map_or("", String::as_str)));
                };
                (field_name(place), template.clone())
            }
        };
        let is_suspended = pointer != "/spec" && fields::is_true(object, &pointer, "/suspend")?;
        let groups = if is_suspended { 0 } else { count(&role.groups, &pointer, object)? };
        let group_size = count(&role.size, &pointer, object)?;
        let pod = templates::pod_from(&template, &object["metadata"]["namespace"]);
        Ok(Self { operator, role, name, pointer, field, pod, groups, group_size, whole_group_size: 0 })
    }

    pub fn admit(&mut self, admission: &Admission, warn: &mut dyn FnMut(String)) -> Result<()> {
        let mut warn = |text: String| warn(format!("{}: {text}", self.field));
        let mut named = self.pod.clone();
        set(&mut named, &["metadata"], "name", "template");
        berth_schema::check(BuiltIn::Pod, &named, &mut warn).with_context(|| self.field.clone())?;
        defaults::apply(BuiltIn::Pod, &mut self.pod);
        admission.admit(&mut self.pod, &mut warn).with_context(|| self.field.clone())
    }

    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    pub fn size(&self) -> usize {
        (self.groups as usize).saturating_mul(self.group_size.saturating_sub(self.role.first_index) as usize)
    }

    pub fn keep_one_group(&mut self) {
        self.groups = 1;
    }

    pub fn date_pods(&mut self, time: &Value) {
        set(&mut self.pod, &["metadata"], "creationTimestamp", time.clone());
    }

    fn fill(&self, pattern: &str, object: &Value, group: u32, index: u32) -> String {
        let numbered = pattern.replace("{group}", &group.to_string()).replace("{index}", &index.to_string());
        numbered.replace("{role}", &self.name).replace("{name}", text(&object["metadata"]["name"]))
    }

    /// As an owner reference.
    pub fn owner_of_group(&self, object: &Value, group: u32) -> Value {
        let Some(owner) = &self.role.owner else { return templates::controller(object)[0].take() };
        let name = self.fill(owner.name, object, group, 0);
        let uid = templates::uid(&format!("{}{name}", object["metadata"]["uid"]));
        json!({"apiVersion": owner.api_version, "kind": owner.kind, "name": name, "uid": uid, "controller": true})
    }

    pub fn make(&self, object: &Value) -> Vec<Value> {
        let indexes = self.role.first_index..self.group_size;
        let groups = 0..if indexes.is_empty() { 0 } else { self.groups };
        groups.flat_map(|group| indexes.clone().map(move |index| self.make_one(object, group, index))).collect()
    }

    fn make_one(&self, object: &Value, group: u32, index: u32) -> Value {
        let fill = |pattern| self.fill(pattern, object, group, index);
        let mut pod = self.pod.clone();
        set(&mut pod, &["metadata"], "name", fill(self.role.pod_name));
        set(&mut pod, &["metadata"], "ownerReferences", vec![self.owner_of_group(object, group)]);
        let labels = Value::from_iter(self.role.labels.iter().map(|(key, pattern)| (*key, fill(pattern))));
        default_all(&mut pod, &["metadata", "labels"], &labels);
        if let Some(key) = self.role.size_annotation {
            set(&mut pod, &["metadata", "annotations"], key, self.whole_group_size.to_string());
        }
        if let Some(exclusive) = &self.operator.exclusive_topology {
            let places = [format!("{}/template/metadata", self.pointer), "/metadata".into()];
            let key =
                places.iter().find_map(|place| object.pointer(place)?["annotations"][exclusive.annotation].as_str());
            if let Some(key) = key {
                claim_domain(&mut pod, exclusive.group_label, key);
            }
        }
        pod
    }

    /// Whether one of the object's pods has this role.
    pub fn includes(&self, pod: &Value, object: &Value) -> bool {
        let mut fixed =
            self.role.labels.iter().filter(|(_, pattern)| !pattern.contains("{group}") && !pattern.contains("{index}"));
        fixed.all(|(key, pattern)| pod["metadata"]["labels"][key] == *self.fill(pattern, object, 0, 0))
    }

    /// Whether labels cannot tell this role's pods from another role's.
    pub fn is_mistaken_for(&self, other: &Self) -> bool {
        !std::ptr::eq(self, other) && self.name == other.name && self.role.labels == other.role.labels
    }
}
