//! `format.dns1123Label().validate(text)` and its like.

use base64::Engine;
use berth_abi::is_qualified_name;
use cel::common::types::{CelList, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, add_member_overload, add_overload};

use super::opaque::opaque;
use super::urls;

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
    Format { name: "uri", accepts: |text| urls::read(text).is_ok() },
    Format { name: "uuid", accepts: is_uuid },
    Format { name: "byte", accepts: |text| base64::prelude::BASE64_STANDARD.decode(text).is_ok() },
    Format { name: "date", accepts: |text| jiff::civil::Date::strptime("%Y-%m-%d", text).is_ok() },
    Format { name: "datetime", accepts: |text| text.parse::<jiff::Timestamp>().is_ok() },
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

/// A prefix may end in a dash.
fn complete(prefix: &str) -> String {
    prefix.strip_suffix('-').filter(|stem| !stem.is_empty()).map_or(prefix.into(), |stem| format!("{stem}a"))
}

fn is_uuid(text: &str) -> bool {
    let is_hex = text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_hex && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}
