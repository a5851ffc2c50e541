//! Takes each object as it is read, and keeps those that matter.

use anyhow::{Context, Result, anyhow, bail, ensure};
use berth_objects::kinds::{self, BuiltIn};
use serde_json::Value;

use super::custom::{Bearing, bearing_of};
use super::json::{Fields, text};
use super::object::{self, Object, Place};
use super::operators::Operator;
use super::wanted::{Wanted, is_always_read, is_autoscaler};
use super::warnings::Warnings;

/// More objects than a snapshot can hold. Each costs far more memory than its shortest text.
pub const MAX_OBJECTS: usize = 2_000_000;

const UNKNOWN_WORKLOAD: &str =
    "its pods are left out, because Berth does not know its kind; give them as a Job or a Deployment";

pub struct Picker {
    wanted: Wanted,
    place: Place,
    objects: Vec<Object>,
    warnings: Warnings,
    /// The document's first fault, kept until its end, since bad syntax or a cut there may explain the fault.
    fault: Option<anyhow::Error>,
}

enum Verdict {
    Keep,
    Skip,
    /// Skip the object, and say why.
    Warn(String),
    /// Skip a workload of a kind whose pods cannot be made.
    LacksPods,
    Refuse(String),
}

impl Picker {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, place: Place::default(), objects: Vec::new(), warnings: Warnings::default(), fault: None }
    }

    pub fn begin_file(&mut self, name: &str) {
        self.place = Place { file: name.into(), number: 0 };
    }

    pub fn end_document(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    pub fn end_file(&mut self) {
        if self.place.number == 0 {
            self.warnings.push(format!("{}: it holds no objects", self.place.file));
        }
    }

    pub fn take_objects(&mut self) -> Vec<Object> {
        std::mem::take(&mut self.objects)
    }

    pub fn into_warnings(self) -> Warnings {
        self.warnings
    }

    /// `keys` are given twice in the object with these fields.
    pub fn warn_of_repeats(&mut self, fields: &Fields, keys: &[String]) {
        let kind = fields.get("kind").map_or("an object", text);
        let name = fields.get("metadata").map_or("", |metadata| text(&metadata["name"]));
        for key in keys {
            self.warnings.push(format!("{}: {kind} {name}: {key:?} is given twice; the last counts", self.place.file));
        }
    }

    /// Takes a mapping, or any other value for plain text.
    pub fn offer(&mut self, tree: Value) {
        self.place.number += 1;
        if self.fault.is_none() {
            self.fault = self.pick(tree).err();
        }
    }

    /// Whether [`offer`](Self::offer) would do no more than [`count`](Self::count).
    pub fn ignores(&self, tree: &Value) -> bool {
        !text(&tree["kind"]).is_empty() && matches!(self.judge(tree), Verdict::Skip)
    }

    /// Counts an object that the picker ignores.
    pub fn count(&mut self) {
        self.place.number += 1;
    }

    /// Counts an item of a list in which nothing states a kind, and that is neither a pod nor a node.
    pub fn skip_untyped(&mut self, item: &Value) {
        self.count();
        let is_definition = item["spec"]["names"].get("plural").is_some();
        if let Some(name) = item["metadata"]["name"].as_str().filter(|_| !is_definition) {
            self.warnings
                .leave_out(&self.place.file, &format!("{name}: it is skipped: neither it nor its list has a kind"));
        }
    }

    /// Reports a fault of a whole list, in place of what that caused in its items.
    pub fn refuse_list(&mut self, reason: String) {
        self.fault = Some(anyhow!(reason));
    }

    fn pick(&mut self, mut tree: Value) -> Result<()> {
        let Place { file, number } = &self.place;
        if !tree.is_object() {
            bail!(
                "object {number} is plain text, not `key: value` YAML or JSON (did kubectl get lack -o yaml, is there a // comment, or a no-break space after a colon?)"
            );
        }
        if text(&tree["kind"]).is_empty() {
            // Other tools' files have no metadata.
            ensure!(tree.get("metadata").is_none(), "object {number} has no kind");
            self.warnings.push(format!("{file}: object {number} is skipped: it has no kind"));
            return Ok(());
        }
        let verdict = self.judge(&tree);
        object::clean_metadata(&mut tree);
        let title = || object::title_of(&tree, &self.place);
        match verdict {
            Verdict::Skip => {}
            Verdict::Warn(reason) => self.warnings.leave_out(file, &format!("{}: it is skipped: {reason}", title())),
            Verdict::LacksPods => self.warnings.leave_out_workload(file, title(), UNKNOWN_WORKLOAD),
            Verdict::Refuse(reason) => return Err(anyhow!(reason)).with_context(title),
            Verdict::Keep => self.objects.push(Object::new(tree, self.place.clone())?),
        }
        ensure!(self.objects.len() <= MAX_OBJECTS, "the files hold more than {MAX_OBJECTS} objects that are of use");
        Ok(())
    }

    fn judge(&self, tree: &Value) -> Verdict {
        let api_version = text(&tree["apiVersion"]);
        let kind = text(&tree["kind"]);
        let is_list = kind.ends_with("List");
        match meant_by(api_version, kind) {
            Some(meant) if is_always_read(meant) || self.wanted.includes(meant.api_version(), meant.name()) => {
                judge_spelling(api_version, kind, meant)
            }
            _ if api_version.is_empty() => Verdict::Warn("it has no apiVersion".into()),
            None if kinds::is_listed_in_full(api_version) && !is_list => {
                Verdict::Warn(format!("{api_version} has no such kind"))
            }
            _ if kind == "KubeSchedulerConfiguration" => Verdict::Warn("give it to --config".into()),
            _ if is_list && text(&tree["metadata"]["name"]).is_empty() => judge_list_without_items(tree),
            _ if self.wanted.includes(api_version, kind) => Verdict::Keep,
            _ if is_autoscaler(api_version, kind) || Operator::named(api_version, kind).is_some() => Verdict::Keep,
            _ => match bearing_of(tree) {
                Some(Bearing::Workload) => Verdict::LacksPods,
                Some(Bearing::Influence(influence)) => Verdict::Warn(influence.into()),
                None => Verdict::Skip,
            },
        }
    }
}

/// The built-in kind that is meant, even if the case, number or version is wrong.
fn meant_by(api_version: &str, written: &str) -> Option<BuiltIn> {
    let singular = written.strip_suffix('s').unwrap_or(written);
    let is_meant = |name: &str| name.eq_ignore_ascii_case(written) || name.eq_ignore_ascii_case(singular);
    let found = BuiltIn::ALL.iter().copied().find(|kind| is_meant(kind.name()))?;
    // A custom resource may reuse the name, as Longhorn's Node does, but its group has a dot.
    let written_group = kinds::group(api_version);
    let own_group = kinds::group(found.api_version());
    let is_padded = written_group.strip_suffix(".k8s.io").is_some_and(|short| short == own_group || short == "core");
    (!written_group.contains('.') || written_group == own_group || is_padded).then_some(found)
}

fn judge_spelling(api_version: &str, kind: &str, meant: BuiltIn) -> Verdict {
    if kind != meant.name() {
        Verdict::Refuse(format!("kind must be {:?}, not {kind:?}", meant.name()))
    } else if api_version.is_empty() {
        Verdict::Refuse(format!("apiVersion is missing (it must be {:?})", meant.api_version()))
    } else if api_version != meant.api_version() {
        Verdict::Refuse(format!("apiVersion must be {:?}, not {api_version:?}", meant.api_version()))
    } else {
        Verdict::Keep
    }
}

fn judge_list_without_items(tree: &Value) -> Verdict {
    let mut keys = tree.as_object().into_iter().flat_map(|fields| fields.keys());
    match keys.find(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str())) {
        Some(key) => Verdict::Warn(format!("it has {key:?} but no \"items\"")),
        None => Verdict::Skip,
    }
}
