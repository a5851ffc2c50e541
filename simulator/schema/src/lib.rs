//! Checking a new object against its kind's schema, as `kubectl apply` would. A misspelt or
//! misindented `nodeSelector` would otherwise change the result in silence.
//!
//! The check is a crate of its own because optimising its generated code would take minutes.

mod newer;

use anyhow::{Result, bail, ensure};
use berth_objects::kinds::{BuiltIn, Strictness};
use k8s_openapi::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// How many values of the wrong type are reported for one object.
const MAX_MISFITS: usize = 8;

/// Checks an object of a built-in kind. Unknown fields get a warning, because a later Kubernetes may know them.
pub fn check(kind: BuiltIn, tree: &Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    match kind.strictness() {
        Strictness::Strict => strictly(reader_of(kind), tree, warn),
        Strictness::Lenient => leniently(reader_of(kind), tree.clone(), warn),
    }
}

/// [`read`], for one kind.
type Reader = fn(&Value, &mut dyn FnMut(String)) -> Result<(), Misfit>;

macro_rules! define_reader_of {
    ($($kind:ident $module:ident $_version:literal $_plural:literal $($_other_columns:ident)*;)*) => {
        fn reader_of(kind: BuiltIn) -> Reader {
            match kind {
                $(BuiltIn::$kind => read::<k8s_openapi::api::$module::v1::$kind>,)*
            }
        }
    };
}
berth_objects::built_in_kinds!(define_reader_of);

/// A value of the wrong type.
type Misfit = serde_path_to_error::Error<serde_json::Error>;

/// Warns of the unknown fields, unless a value has the wrong type.
fn read<T: Resource + DeserializeOwned>(tree: &Value, warn: &mut dyn FnMut(String)) -> Result<(), Misfit> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
    serde_path_to_error::deserialize::<_, T>(serde_ignored::Deserializer::new(tree, &mut note))?;
    unknown.retain(|path| !newer::is_read(T::KIND, path));
    for path in unknown {
        warn(format!("unknown field {path} is ignored"));
    }
    Ok(())
}

fn strictly(read: Reader, tree: &Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    if let Err(misfit) = read(tree, warn) {
        bail!("{misfit}");
    }
    let mode = tree["volumeBindingMode"].as_str().unwrap_or_default();
    ensure!(
        ["", "Immediate", "WaitForFirstConsumer"].contains(&mode),
        "volumeBindingMode: {mode:?} is neither Immediate nor WaitForFirstConsumer"
    );
    Ok(())
}

/// A wrong value in a field that does bear on placement is refused later, when the object becomes a record.
fn leniently(read: Reader, mut tree: Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    for _ in 0..MAX_MISFITS {
        let Err(misfit) = read(&tree, warn) else { break };
        warn(format!("the API server would refuse it: {misfit}"));
        if remove_field(&mut tree, &Vec::from_iter(misfit.path())).is_none() {
            break;
        }
    }
    Ok(())
}

/// Removes the last field on the path, so that what follows it can be checked.
fn remove_field(tree: &mut Value, path: &[&Segment]) -> Option<Value> {
    let last = path.iter().rposition(|segment| matches!(segment, Segment::Map { .. }))?;
    let parent = path[..last].iter().try_fold(tree, |value, segment| match segment {
        Segment::Map { key } => value.get_mut(key),
        Segment::Seq { index } => value.get_mut(index),
        _ => None,
    })?;
    parent.as_object_mut()?.remove(&path[last].to_string())
}

#[cfg(test)]
mod tests {
    use std::any::TypeId;

    use berth_objects::kinds::Scope;
    use k8s_openapi::NamespaceResourceScope;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_in_the_table_is_checked() {
        for &kind in BuiltIn::ALL {
            let tree = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"lables": {}}});
            let mut warnings = Vec::new();
            check(kind, &tree, &mut |warning| warnings.push(warning)).unwrap();
            assert_eq!(warnings, ["unknown field metadata.lables is ignored"], "{kind:?}");
        }
    }

    fn assert_describes<T: Resource<Scope: 'static>>(row: BuiltIn) {
        assert_eq!((row.api_version(), row.kind().resource()), (T::API_VERSION, T::URL_PATH_SEGMENT));
        let is_namespaced = TypeId::of::<T::Scope>() == TypeId::of::<NamespaceResourceScope>();
        assert_eq!(row.scope() == Scope::Namespaced, is_namespaced, "{row:?}");
    }

    #[test]
    fn the_table_agrees_with_the_schemas_of_kubernetes() {
        macro_rules! assert_rows {
            ($($kind:ident $module:ident $_version:literal $_plural:literal $($_other_columns:ident)*;)*) => {
                $(assert_describes::<k8s_openapi::api::$module::v1::$kind>(BuiltIn::$kind);)*
            };
        }
        berth_objects::built_in_kinds!(assert_rows);
    }
}
