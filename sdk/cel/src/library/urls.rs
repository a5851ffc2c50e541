//! `url("https://example.com/path")` and its methods.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelList, CelMap, CelMapKey, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::opaque::opaque;
use super::uri::Uri;

opaque!(Uri, "kubernetes.URL");

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn parse: (CelString) -> Result<Uri>, name = "url")?;
    add_overload!(env, fn is_url: (CelString) -> CelBool, name = "isURL")?;
    add_member_overload!(env, fn get_scheme: (Uri) -> CelString)?;
    add_member_overload!(env, fn get_host: (Uri) -> CelString)?;
    add_member_overload!(env, fn get_hostname: (Uri) -> CelString)?;
    add_member_overload!(env, fn get_port: (Uri) -> CelString)?;
    add_member_overload!(env, fn get_escaped_path: (Uri) -> CelString)?;
    add_member_overload!(env, fn get_query: (Uri) -> CelMap)
}

fn parse(text: &CelString<'_>) -> Result<Uri, ExecutionError> {
    Uri::parse(text).map_err(|error| ExecutionError::function_error("url", error))
}

fn is_url(text: &CelString<'_>) -> CelBool {
    Uri::of_request(text).is_ok().into()
}

fn get_scheme(this: &Uri) -> CelString<'static> {
    this.scheme().to_owned().into()
}

fn get_host(this: &Uri) -> CelString<'static> {
    this.host().to_owned().into()
}

fn get_hostname(this: &Uri) -> CelString<'static> {
    this.hostname().to_owned().into()
}

fn get_port(this: &Uri) -> CelString<'static> {
    this.port().to_owned().into()
}

fn get_escaped_path(this: &Uri) -> CelString<'static> {
    this.escaped_path().to_owned().into()
}

fn get_query(this: &Uri) -> CelMap<'static> {
    let mut values = HashMap::<String, Vec<Box<dyn Val>>>::new();
    for (key, value) in this.query_pairs() {
        values.entry(key).or_default().push(Box::new(CelString::from(value)));
    }
    let list = |items| -> Box<dyn Val> { Box::new(CelList::from(items)) };
    let entries: HashMap<_, _> = values.into_iter().map(|(key, items)| (CelMapKey::from(key), list(items))).collect();
    entries.into()
}
