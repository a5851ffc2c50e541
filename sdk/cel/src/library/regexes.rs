//! `matches`, `find` and `findAll`.

use cel::common::types::{CelBool, CelInt, CelList, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use regex_lite::{Regex, RegexBuilder};

use crate::budget::charge;

/// With repetitions written out, a pattern may have about this many steps.
const MAX_STEPS: u64 = 2000;
const BYTES_PER_STEP: usize = 32;
/// Compiling costs about as much as searching a text of this length.
const COMPILING: u64 = 40;
const STEPS_PER_UNIT: u64 = 20;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_member_overload!(env, fn find: (CelString, CelString) -> Result<CelString>)?;
    add_member_overload!(env, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    add_member_overload!(env, fn find_some: (CelString, CelString, CelInt) -> Result<CelList>, name = "findAll")
}

/// An upper bound: each count in braces may repeat the whole pattern.
fn steps(pattern: &str) -> u64 {
    let largest_count = |braces: &str| braces.split(',').filter_map(|number| number.parse::<u64>().ok()).max();
    let counts = pattern.split('{').skip(1).filter_map(|rest| largest_count(rest.split_once('}')?.0));
    counts.fold(1 + pattern.len() as u64, |steps, count| steps.saturating_mul(count.max(1))).min(MAX_STEPS)
}

fn pay_for_search(text: &str, pattern: &str) -> Result<(), ExecutionError> {
    charge((COMPILING + text.len() as u64) * steps(pattern) / STEPS_PER_UNIT)
}

fn compile_for(text: &str, pattern: &str) -> Result<Regex, ExecutionError> {
    pay_for_search(text, pattern)?;
    let regex = RegexBuilder::new(pattern).size_limit(MAX_STEPS as usize * BYTES_PER_STEP).build();
    regex.map_err(|error| ExecutionError::function_error("matches", error))
}

fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    Ok(compile_for(text, pattern)?.is_match(text).into())
}

fn find(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelString<'static>, ExecutionError> {
    Ok(compile_for(text, pattern)?.find(text).map_or("", |found| found.as_str()).to_owned().into())
}

fn find_all(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelList<'static>, ExecutionError> {
    find_some(text, pattern, &CelInt::from(-1))
}

/// A negative limit is none.
fn find_some(
    text: &CelString<'_>,
    pattern: &CelString<'_>,
    limit: &CelInt,
) -> Result<CelList<'static>, ExecutionError> {
    let regex = compile_for(text, pattern)?;
    let mut all: Vec<Box<dyn Val>> = Vec::new();
    for found in regex.find_iter(text).take(usize::try_from(*limit.inner()).unwrap_or(usize::MAX)) {
        // Each search may read to the end of the text.
        pay_for_search(text, pattern)?;
        all.push(Box::new(CelString::from(found.as_str().to_owned())));
    }
    Ok(all.into())
}
