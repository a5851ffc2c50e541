//! The pods of one role.

use anyhow::{Context, Result, bail};
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use super::spark;
use crate::controllers::admission::Admission;
use crate::controllers::workloads::templates;
use crate::read::defaults;
use crate::read::json::{default_all, items, set, text};
use crate::read::operators::{Count, Operator, Place, Role, Template};

/// A role, as one object fills it.
pub struct Cast {
    role: &'static Role,
    name: String,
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

/// Such as `spec.replicas`.
pub fn field_name(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

fn find(place: &Place, root: &str, object: &Value) -> Vec<Found> {
    let at = |pointer: &str| object.pointer(&format!("{root}{pointer}"));
    match place {
        Place::One { at: pointer, name } => {
            Vec::from_iter(at(pointer).map(|_| Found { name: (*name).into(), pointer: format!("{root}{pointer}") }))
        }
        Place::Map(pointer) => {
            let keys = at(pointer).and_then(Value::as_object).into_iter().flat_map(|roles| roles.keys());
            keys.map(|key| Found { name: key.to_lowercase(), pointer: format!("{root}{pointer}/{key}") }).collect()
        }
        Place::List { at: pointer, name_at } => {
            let found = |(position, role): (usize, &Value)| Found {
                name: role.pointer(name_at).map_or_else(|| position.to_string(), |name| text(name).into()),
                pointer: format!("{root}{pointer}/{position}"),
            };
            at(pointer).map_or(&[][..], items).iter().enumerate().map(found).collect()
        }
    }
}

fn count(count: &Count, role: &str, object: &Value) -> Result<u32> {
    let read = |pointer: &str| {
        let pointer = format!("{role}{pointer}");
        let Some(value) = object.pointer(&pointer) else { return Ok(None) };
        let number = value.as_u64().and_then(|number| u32::try_from(number).ok());
        number.map(Some).with_context(|| format!("{}: it must be a whole number", field_name(&pointer)))
    };
    let mut number = count.at.map(read).transpose()?.flatten().unwrap_or(count.default);
    for pointer in count.at_least {
        number = number.max(read(pointer)?.unwrap_or(0));
    }
    Ok(number.min(count.at_most.map(read).transpose()?.flatten().unwrap_or(u32::MAX)))
}

impl Cast {
    pub fn all_of(object: &Value, operator: &'static Operator) -> Result<Vec<Self>> {
        let mut casts = Vec::new();
        for role in operator.roles {
            for found in find(&role.at, operator.root, object) {
                casts.push(Self::new(role, found, object)?);
            }
        }
        let whole_group_size = casts.iter().map(|cast| cast.group_size).max().unwrap_or(0);
        Ok(casts.into_iter().map(|cast| Self { whole_group_size, ..cast }).collect())
    }

    fn new(role: &'static Role, Found { name, pointer }: Found, object: &Value) -> Result<Self> {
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
        let is_suspended =
            object.pointer(&format!("{pointer}/suspend")) == Some(&Value::Bool(true)) && pointer != "/spec";
        let groups = if is_suspended { 0 } else { count(&role.groups, &pointer, object)? };
        let group_size = count(&role.size, &pointer, object)?;
        let pod = templates::pod_from(&template, &object["metadata"]["namespace"]);
        Ok(Self { role, name, field, pod, groups, group_size, whole_group_size: 0 })
    }

    pub fn admit(&mut self, admission: &Admission, warn: &mut dyn FnMut(String)) -> Result<()> {
        let mut warn = |text: String| warn(format!("{}: {text}", self.field));
        let mut named = self.pod.clone();
        set(&mut named, &["metadata"], "name", "template");
        berth_schema::check(BuiltIn::Pod, &named, &mut warn).with_context(|| self.field.clone())?;
        defaults::apply(BuiltIn::Pod, &mut self.pod);
        admission.admit(&mut self.pod, &mut warn).with_context(|| self.field.clone())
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
