//! Durations and timestamps, as Go reads and bounds them.

use cel::common::types::{CelDuration, CelString, CelTimestamp, DYN_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError};
use chrono::TimeDelta;

use super::calls::{Args, Outcome};
use crate::dispatch::call;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload("@duration", "@duration", vec![DYN_TYPE], duration)?;
    env.add_overload("@inUtc", "@inUtc", vec![DYN_TYPE], in_utc)?;
    env.add_overload("@inRange", "@inRange", vec![DYN_TYPE], in_range)?;
    env.add_overload("@timestamp", "@timestamp", vec![DYN_TYPE], timestamp)
}

fn duration<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let Some(text) = args[0].downcast_ref::<CelString>() else { return call("duration", false, args) };
    let error = || ExecutionError::function_error("duration", format!("{:?} is not a duration", text.inner()));
    Ok(CowVal::owned(CelDuration::from(TimeDelta::nanoseconds(nanoseconds(text).ok_or_else(error)?))))
}

/// Reads such as `-1h30.5m`.
fn nanoseconds(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole = i128::from(format!("0{whole}").parse::<u64>().ok()?) * i128::from(unit);
        let fraction = format!("{fraction:0<18.18}").parse::<i128>().ok()? * i128::from(unit) / 10_i128.pow(18);
        total = total.checked_add(whole + fraction)?;
        if after.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
        rest = after;
    }
}

/// The `cel` crate also takes small letters, a space for the `T`, and leap seconds.
fn timestamp<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    if let Some(text) = args[0].downcast_ref::<CelString>()
        && (text.contains(['t', 'z', ' ']) || text.get(17..19) == Some("60"))
    {
        return Err(ExecutionError::function_error("timestamp", format!("{:?} is not a timestamp", text.inner())));
    }
    call("timestamp", false, args)
}

/// Without a time zone, `getHours` and its like count in UTC, and not by the timestamp's own offset.
fn in_utc<'b, 'v>(mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    match args[0].downcast_ref::<CelTimestamp>() {
        Some(time) => Ok(CowVal::owned(CelTimestamp::from(time.inner().to_utc().fixed_offset()))),
        None => Ok(args.remove(0)),
    }
}

/// The difference of two timestamps must fit 64 bits of nanoseconds.
fn in_range<'b, 'v>(mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    if args[0].downcast_ref::<CelDuration>().is_some_and(|duration| duration.num_nanoseconds().is_none()) {
        return Err(ExecutionError::function_error("duration", "integer overflow"));
    }
    Ok(args.remove(0))
}
