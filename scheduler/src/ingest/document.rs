//! Objects as documents, of which a plugin can read any field.

use berth_abi::OwnedKind;
use berth_objects::{Document, Metadata};
use serde::Deserialize;
use serde_json::{Value, json};

/// The items of a built-in list have no `apiVersion` and `kind`, and watch events do. A plugin
/// must not see that difference.
pub fn document(kind: &OwnedKind, json: &str) -> anyhow::Result<Document> {
    let Some(rest) = json.strip_prefix(r#"{"metadata":"#) else {
        return Ok(Document::parse(json)?);
    };
    let typed = format!(r#"{{"apiVersion":"{}","kind":"{}","metadata":{rest}"#, kind.api_version, kind.kind);
    Ok(Document::parse(&typed)?)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selecting {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Value,
}

/// The object's name and `spec.selector`, and nothing else.
pub(super) fn selector_document(metadata: &Metadata, json: &str) -> anyhow::Result<Document> {
    let object: Selecting = serde_json::from_str(json)?;
    let kept = json!({
        "metadata": {"name": metadata.name, "namespace": metadata.namespace},
        "spec": {"selector": object.spec.selector},
    });
    Ok(Document::parse(&kept.to_string())?)
}
