//! Reading and writing the scheduler's copy of an object.

use std::sync::Arc;

use berth_abi::Value as Document;
use berth_objects::BuiltIn;
use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;
use serde_json::Value;

use crate::error::Error;

pub fn tree_of(document: Document) -> Value {
    if let Some(text) = document.as_str() {
        text.into()
    } else if let Some(truth) = document.as_bool() {
        truth.into()
    } else if let Some(number) = document.as_f64() {
        document.as_i64().map_or(number.into(), Value::from)
    } else if document.is_list() {
        document.items().map(tree_of).collect()
    } else if document.is_null() {
        Value::Null
    } else {
        document.fields().map(|(key, field)| (key, tree_of(field))).collect()
    }
}

pub fn get(scheduler: &Scheduler, kind: BuiltIn, namespace: &str, name: &str) -> Option<Value> {
    Some(tree_of(scheduler.cluster().objects(kind.kind()).get(namespace, name)?.document()))
}

pub fn put(scheduler: &mut Scheduler, kind: BuiltIn, object: &Value) -> Result<(), Error> {
    let form = scheduler.watched_kinds().form(kind.kind());
    Ok(scheduler.apply(Change::parse(&Arc::new(kind.kind().into()), form, &object.to_string())?)?)
}
