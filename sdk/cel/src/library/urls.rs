//! `url("https://example.com/path")` and its methods.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelList, CelMap, CelMapKey, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use url::Url;

use super::opaque::opaque;

/// What a bare path is read against. No method shows it.
const NO_ORIGIN: &str = "none:";

#[derive(Clone, Debug, PartialEq)]
pub struct CelUrl {
    scheme: String,
    /// Read with the scheme of [`NO_ORIGIN`], since a known one loses its default port and gains a path.
    rest: Url,
}

opaque!(CelUrl, "kubernetes.URL");

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn parse: (CelString) -> Result<CelUrl>, name = "url")?;
    add_overload!(env, fn is_url: (CelString) -> CelBool, name = "isURL")?;
    add_member_overload!(env, fn get_scheme: (CelUrl) -> CelString)?;
    add_member_overload!(env, fn get_host: (CelUrl) -> CelString)?;
    add_member_overload!(env, fn get_hostname: (CelUrl) -> CelString)?;
    add_member_overload!(env, fn get_port: (CelUrl) -> CelString)?;
    add_member_overload!(env, fn get_escaped_path: (CelUrl) -> CelString)?;
    add_member_overload!(env, fn get_query: (CelUrl) -> CelMap)
}

/// An absolute URL, or an absolute path.
pub fn read(text: &str) -> Result<CelUrl, url::ParseError> {
    let scheme = if text.starts_with('/') { String::new() } else { Url::parse(text)?.scheme().into() };
    let rest = if scheme.is_empty() { text } else { text.split_once(':').map_or(text, |(_, rest)| rest) };
    Ok(CelUrl { scheme, rest: Url::parse(&format!("{NO_ORIGIN}{rest}"))? })
}

fn parse(text: &CelString<'_>) -> Result<CelUrl, ExecutionError> {
    read(text).map_err(|error| ExecutionError::function_error("url", error))
}

fn is_url(text: &CelString<'_>) -> CelBool {
    read(text).is_ok().into()
}

fn get_scheme(this: &CelUrl) -> CelString<'static> {
    this.scheme.clone().into()
}

fn get_host(this: &CelUrl) -> CelString<'static> {
    this.rest[url::Position::BeforeHost..url::Position::AfterPort].to_owned().into()
}

fn get_hostname(this: &CelUrl) -> CelString<'static> {
    this.rest.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned().into()
}

fn get_port(this: &CelUrl) -> CelString<'static> {
    this.rest.port().map(|port| port.to_string()).unwrap_or_default().into()
}

fn get_escaped_path(this: &CelUrl) -> CelString<'static> {
    this.rest.path().to_owned().into()
}

fn get_query(this: &CelUrl) -> CelMap<'static> {
    let mut values = HashMap::<String, Vec<Box<dyn Val>>>::new();
    for (key, value) in this.rest.query_pairs() {
        values.entry(key.into()).or_default().push(Box::new(CelString::from(value.into_owned())));
    }
    let list = |items| -> Box<dyn Val> { Box::new(CelList::from(items)) };
    let entries: HashMap<_, _> = values.into_iter().map(|(key, items)| (CelMapKey::from(key), list(items))).collect();
    entries.into()
}
