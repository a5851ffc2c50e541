//! `semver("1.2.3")` and its methods.

use cel::common::types::{CelBool, CelInt, CelString};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use semver::Version;

use super::opaque::opaque;

#[derive(Clone, Debug)]
pub struct CelSemver(pub Version);

/// Build metadata does not count.
impl PartialEq for CelSemver {
    fn eq(&self, other: &Self) -> bool {
        self.0.cmp_precedence(&other.0).is_eq()
    }
}

opaque!(CelSemver, "kubernetes.Semver");

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn strict: (CelString) -> Result<CelSemver>, name = "semver")?;
    add_overload!(env, fn parse: (CelString, CelBool) -> Result<CelSemver>, name = "semver")?;
    add_overload!(env, fn is_strict: (CelString) -> CelBool, name = "isSemver")?;
    add_overload!(env, fn is_semver: (CelString, CelBool) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (CelSemver, CelSemver) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (CelSemver, CelSemver) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (CelSemver, CelSemver) -> CelBool)?;
    add_member_overload!(env, fn major: (CelSemver) -> CelInt)?;
    add_member_overload!(env, fn minor: (CelSemver) -> CelInt)?;
    add_member_overload!(env, fn patch: (CelSemver) -> CelInt)
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalize(text: &str) -> String {
    let mut parts = Vec::new();
    for part in text.strip_prefix('v').unwrap_or(text).splitn(3, '.') {
        let trimmed = part.trim_start_matches('0');
        let has_lost_its_number = trimmed != part && !trimmed.starts_with(|c: char| c.is_ascii_digit());
        parts.push(if has_lost_its_number { format!("0{trimmed}") } else { trimmed.into() });
    }
    parts.resize(3, "0".into());
    parts.join(".")
}

fn parse(text: &CelString<'_>, normalizes: &CelBool) -> Result<CelSemver, ExecutionError> {
    let parsed = if *normalizes.inner() { normalize(text).parse() } else { text.parse() };
    parsed.map(CelSemver).map_err(|error| ExecutionError::function_error("semver", error))
}

fn strict(text: &CelString<'_>) -> Result<CelSemver, ExecutionError> {
    parse(text, &false.into())
}

fn is_semver(text: &CelString<'_>, normalizes: &CelBool) -> CelBool {
    parse(text, normalizes).is_ok().into()
}

fn is_strict(text: &CelString<'_>) -> CelBool {
    strict(text).is_ok().into()
}

fn compare_to(this: &CelSemver, other: &CelSemver) -> CelInt {
    (this.0.cmp_precedence(&other.0) as i64).into()
}

fn is_greater_than(this: &CelSemver, other: &CelSemver) -> CelBool {
    this.0.cmp_precedence(&other.0).is_gt().into()
}

fn is_less_than(this: &CelSemver, other: &CelSemver) -> CelBool {
    this.0.cmp_precedence(&other.0).is_lt().into()
}

fn major(this: &CelSemver) -> CelInt {
    this.0.major.cast_signed().into()
}

fn minor(this: &CelSemver) -> CelInt {
    this.0.minor.cast_signed().into()
}

fn patch(this: &CelSemver) -> CelInt {
    this.0.patch.cast_signed().into()
}
