use anyhow::Result;
use serde_json::Value;

use crate::input::{Input, Manifest, Request, read};

pub fn files(paths: &[std::path::PathBuf]) -> Request {
    Request { paths: paths.to_vec(), ..Request::default() }
}

pub fn read_bytes(bytes: &[u8]) -> Result<Input> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.yaml");
    std::fs::write(&path, bytes).unwrap();
    let mut input = read(files(&[path]), |_, kind| !["ConfigMap", "Namespace", "Deployment"].contains(&kind))?;
    let prefix = format!("{}/", directory.path().display());
    for manifest in &mut input.manifests {
        manifest.origin = manifest.origin.replace(&prefix, "");
    }
    Ok(input)
}

/// Reads these as the documents of one file.
pub fn try_load(documents: &[&str]) -> Result<Input> {
    read_bytes(documents.join("\n---\n").as_bytes())
}

pub fn load(documents: &[&str]) -> Input {
    try_load(documents).unwrap()
}

pub fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}")
}

pub fn pod(metadata: &str, spec: &str) -> String {
    object("v1", "Pod", metadata, &format!("spec: {{containers: [{{name: app}}], {spec}}}"))
}

impl Input {
    pub(super) fn contents(&self) -> (&[Manifest], &[String]) {
        (&self.manifests, &self.warnings)
    }

    pub(super) fn names(&self, kind: &str) -> Vec<&str> {
        self.manifests.iter().filter(|it| it.kind == kind).map(|it| it.name.as_str()).collect()
    }

    pub(super) fn get(&self, name: &str) -> Value {
        serde_json::from_str(&self.manifests.iter().find(|it| it.name == name).expect(name).json).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_warns(&self, expected: &[&str]) {
        let matches = self.warnings.iter().zip(expected).all(|(warning, part)| warning.contains(part));
        assert!(matches && self.warnings.len() == expected.len(), "{:#?}", self.warnings);
    }
}

#[track_caller]
pub fn assert_refused(result: Result<Input>, expected: &str) {
    let message = result.err().expect(expected).to_string();
    assert!(message.contains(expected) && !message.contains('\n'), "{message:?} lacks {expected:?}");
}
