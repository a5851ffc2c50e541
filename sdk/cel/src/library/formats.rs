//! `format.dns1123Label().validate(text)` and its like.

use berth_abi::is_qualified_name;
use cel::common::types::{CelList, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, add_member_overload, add_overload};

use super::opaque::opaque;
use super::regexes::is_match;
use super::uri::Uri;

#[derive(Clone, Copy, Debug)]
struct Format {
    name: &'static str,
    accepts: fn(&str) -> bool,
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

opaque!(Format, "kubernetes.NamedFormat");

const FORMATS: [Format; 13] = [
    Format { name: "dns1123Label", accepts: is_label },
    Format { name: "dns1123Subdomain", accepts: is_subdomain },
    Format { name: "dns1035Label", accepts: is_1035_label },
    Format { name: "dns1123LabelPrefix", accepts: |text| is_label(&complete(text)) },
    Format { name: "dns1123SubdomainPrefix", accepts: |text| is_subdomain(&complete(text)) },
    Format { name: "dns1035LabelPrefix", accepts: |text| is_1035_label(&complete(text)) },
    Format { name: "qualifiedName", accepts: is_qualified_name },
    Format { name: "labelValue", accepts: |text| text.is_empty() || (!text.contains('/') && is_qualified_name(text)) },
    Format { name: "uri", accepts: |text| Uri::of_request(text).is_ok() },
    Format { name: "uuid", accepts: is_uuid },
    Format { name: "byte", accepts: is_base64 },
    Format { name: "date", accepts: is_date },
    Format { name: "datetime", accepts: is_date_and_time },
];

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    for format in FORMATS {
        let name = format!("format.{}", format.name);
        env.add_overload_with(&name, &name, vec![], move |_| Ok(CowVal::owned(format)))?;
    }
    add_overload!(env, fn named: (CelString) -> CelOptional, name = "format.named")?;
    add_member_overload!(env, fn validate: (Format, CelString) -> CelOptional)
}

fn named(name: &CelString<'_>) -> CelOptional<'static> {
    match FORMATS.into_iter().find(|format| format.name == name.inner()) {
        Some(format) => CelOptional::of(Box::new(format)),
        None => CelOptional::none(),
    }
}

/// A list of what is wrong, if anything is.
fn validate(format: &Format, text: &CelString<'_>) -> CelOptional<'static> {
    if (format.accepts)(text) {
        return CelOptional::none();
    }
    let fault: Box<dyn Val> = Box::new(CelString::from(format!("must be a valid {}", format.name)));
    CelOptional::of(Box::new(CelList::from(vec![fault])))
}

fn is_dns_part(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

fn is_1035_label(text: &str) -> bool {
    is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

/// A prefix may end in a dash. Kubernetes then overlooks the byte before the dash too.
fn complete(prefix: &str) -> String {
    let stem = prefix.strip_suffix('-').and_then(|rest| rest.get(..rest.len().checked_sub(1)?));
    stem.map_or(prefix.into(), |stem| format!("{stem}a"))
}

fn is_uuid(text: &str) -> bool {
    is_match(text, "^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$")
}

fn is_base64(text: &str) -> bool {
    text.len().is_multiple_of(4) && is_match(text, "^[A-Za-z0-9+/]+={0,2}$")
}

fn is_date(text: &str) -> bool {
    is_match(text, r"^\d{4}-\d\d-\d\d$") && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_and_time(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut parts = text.split('t');
    let is_time = |time| is_match(time, r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$");
    parts.next().is_some_and(is_date) && parts.next().is_some_and(is_time)
}
