//! The items of a list. kubectl prints a list's `kind` after them, so an item that needs it has to wait.

use serde_json::Value;

use crate::read::json::{self, Fields, text};
use crate::read::picker::Picker;

#[derive(Default)]
pub struct List {
    /// The list's own type. Each part is empty until it has been read.
    api_version: String,
    kind: String,
    /// A line of JSON for each item that waits, and for all later items, to keep their order. The line is empty if the
    /// picker ignores the item.
    waiting: String,
    holds_objects: bool,
    holds_object_without_kind: bool,
}

/// A support bundle has lists that state no kind at all. Without its pods, workloads and nodes the answer would be void.
fn is_untyped_bystander(item: &Value) -> bool {
    let is_vital = ["/spec/containers", "/spec/template", "/status/allocatable", "/status/capacity/pods"];
    let is_untyped = item["metadata"].get("uid").is_some() && text(&item["kind"]).is_empty();
    is_untyped && !is_vital.iter().any(|pointer| item.pointer(pointer).is_some())
}

impl List {
    /// Takes the list's type from its other fields.
    pub fn set_type(&mut self, fields: &Fields) {
        self.api_version = fields.get("apiVersion").map_or("", text).into();
        self.kind = fields.get("kind").map_or("", text).into();
    }

    /// Whether any item has metadata. If none has, `items` may be a plain field of one object.
    pub fn holds_objects(&self) -> bool {
        self.holds_objects
    }

    pub fn push(&mut self, mut item: Value, picker: &mut Picker) {
        let is_object = item.get("metadata").is_some();
        self.holds_objects |= is_object;
        self.holds_object_without_kind |= is_object && text(&item["kind"]).is_empty();
        self.complete_type(&mut item);

        let is_typed = !text(&item["apiVersion"]).is_empty() && !text(&item["kind"]).is_empty();
        if is_object && is_typed && self.waiting.is_empty() {
            picker.offer(item);
            return;
        }
        if !(is_typed && picker.ignores(&item)) {
            self.waiting += &item.to_string();
        }
        self.waiting.push('\n');
    }

    /// Hands over the items that waited.
    pub fn finish(self, picker: &mut Picker) -> serde_json::Result<()> {
        if self.kind.is_empty() && !self.api_version.is_empty() {
            picker.refuse_list("a list has no kind (is the file cut short?)".into());
            return Ok(());
        }
        if self.holds_object_without_kind && !self.kind.is_empty() && !self.kind.ends_with("List") {
            let hint = "is it meant to be a list's kind, such as NodeList?";
            picker.refuse_list(format!("the items of {:?} have no kind ({hint})", self.kind));
            return Ok(());
        }
        for line in self.waiting.lines() {
            if line.is_empty() {
                picker.count();
                continue;
            }
            let mut item = serde_json::from_str(line)?;
            self.complete_type(&mut item);
            if self.kind.is_empty() && is_untyped_bystander(&item) {
                picker.skip_untyped(&item);
            } else {
                picker.offer(item);
            }
        }
        Ok(())
    }

    /// The items of a typed list, such as a `PodList`, need not repeat their type.
    fn complete_type(&self, item: &mut Value) {
        let Some(kind) = self.kind.strip_suffix("List").filter(|kind| !kind.is_empty()) else { return };
        for (key, value) in [("apiVersion", &*self.api_version), ("kind", kind)] {
            if item.get(key).is_none_or(|own| own == "") {
                json::set(item, &[], key, value);
            }
        }
    }
}
