//! The steps of reading, in order.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::apply::apply;
use super::files;
use super::kinds::Wanted;
use super::manifest::Manifest;
use super::object::Object;
use super::picker::Picker;
use super::warnings::one_line;

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// In input order. What a workload creates takes its place, and implied Namespaces come last.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
}

/// Reads files, directories and `-`. `wanted` says whether objects of an `apiVersion` and `kind` are of use. Nodes and
/// Pods always are, and Secrets never are.
pub fn read(paths: &[PathBuf], wanted: impl Fn(&str, &str) -> bool + 'static) -> Result<Input> {
    read_wanted(paths, &Wanted::new(wanted)).map_err(|error| anyhow!(one_line(&format!("{error:#}"))))
}

fn read_wanted(paths: &[PathBuf], wanted: &Wanted) -> Result<Input> {
    let picker = files::read(paths, Picker::new(wanted.clone()))?;
    let (objects, mut warnings) = picker.finish();
    let manifests = apply(distinct(objects)?, wanted, &mut warnings)?;
    Ok(Input { manifests, warnings: warnings.into_lines() })
}

/// Overlapping dumps repeat objects. Copies that differ leave it open which one is meant.
fn distinct(mut objects: Vec<Object>) -> Result<Vec<Object>> {
    let mut seen = HashMap::<_, &Object>::new();
    let mut is_first = vec![true; objects.len()];
    for (index, object) in objects.iter().enumerate().filter(|(_, object)| !object.name.is_empty()) {
        let first = match seen.entry((object.group(), &object.kind, &object.namespace, &object.name)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(object);
                continue;
            }
        };
        ensure!(
            first.json == object.json || first.tree()? == object.tree()?,
            "{} is given twice, with different contents: in {} and in {}",
            object.title(),
            first.place,
            object.place
        );
        is_first[index] = false;
    }
    let mut is_first = is_first.into_iter();
    objects.retain(|_| is_first.next() == Some(true));
    Ok(objects)
}
