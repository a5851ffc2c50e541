//! `matches`, `find` and `findAll`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cel::common::types::{CelBool, CelInt, CelList, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Config, WhichCaptures};

use super::re2;
use crate::budget::charge;

const MAX_PATTERN_BYTES: usize = 4 << 20;
const MAX_KEPT_BYTES: usize = 4 << 20;
const MAX_KEPT_PATTERNS: usize = 64;
/// Setting a search up costs about as much as reading a text of this length.
const SETTING_UP: u64 = 10;
const STEPS_PER_UNIT: u64 = 40;

thread_local! {
    /// A rule or selector searches for the same few patterns on every node or device.
    static COMPILED: RefCell<BTreeMap<String, Rc<PikeVM>>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_member_overload!(env, fn find: (CelString, CelString) -> Result<CelString>)?;
    add_member_overload!(env, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    add_member_overload!(env, fn find_some: (CelString, CelString, CelInt) -> Result<CelList>, name = "findAll")
}

fn compile(pattern: &str) -> Result<PikeVM, String> {
    let config = Config::new().nfa_size_limit(Some(MAX_PATTERN_BYTES)).which_captures(WhichCaptures::Implicit);
    let regex = PikeVM::builder().thompson(config).build(&re2::translate(pattern)?);
    regex.map_err(|error| error.to_string())
}

fn compiled(pattern: &str) -> Result<Rc<PikeVM>, ExecutionError> {
    COMPILED.with_borrow_mut(|kept| {
        if let Some(regex) = kept.get(pattern) {
            return Ok(Rc::clone(regex));
        }
        let fault = |error| ExecutionError::function_error("matches", format!("pattern {pattern:?}: {error}"));
        let regex = Rc::new(compile(pattern).map_err(fault)?);
        let kept_bytes: usize =
            kept.iter().map(|(pattern, regex)| pattern.len() + regex.get_nfa().memory_usage()).sum();
        if kept.len() >= MAX_KEPT_PATTERNS || kept_bytes > MAX_KEPT_BYTES {
            kept.clear();
        }
        kept.insert(pattern.into(), Rc::clone(&regex));
        Ok(regex)
    })
}

fn pay_for_search(text: &str, regex: &PikeVM) -> Result<(), ExecutionError> {
    charge((SETTING_UP + text.len() as u64) * regex.get_nfa().states().len() as u64 / STEPS_PER_UNIT)
}

/// For the library's own patterns, which are short and valid.
pub fn is_match(text: &str, pattern: &str) -> bool {
    compiled(pattern).is_ok_and(|regex| regex.is_match(&mut regex.create_cache(), text))
}

/// The first matches, up to the limit.
fn search<'t>(text: &'t str, pattern: &str, limit: usize) -> Result<Vec<&'t str>, ExecutionError> {
    let regex = compiled(pattern)?;
    let mut cache = regex.create_cache();
    let mut matches = regex.find_iter(&mut cache, text);
    let mut found = Vec::new();
    while found.len() < limit {
        // Each search may read to the end of the text.
        pay_for_search(text, &regex)?;
        let Some(next) = matches.next() else { break };
        found.extend(text.get(next.range()));
    }
    Ok(found)
}

fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    Ok((!search(text, pattern, 1)?.is_empty()).into())
}

fn find(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelString<'static>, ExecutionError> {
    Ok(search(text, pattern, 1)?.concat().into())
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
    let found = search(text, pattern, usize::try_from(*limit.inner()).unwrap_or(usize::MAX))?;
    let to_value = |found: &str| -> Box<dyn Val> { Box::new(CelString::from(found.to_owned())) };
    Ok(Vec::from_iter(found.into_iter().map(to_value)).into())
}
