//! Conversions from and to text, as Go makes them.

use cel::common::types::{CelBool, CelDouble, CelDuration, CelString, CelTimestamp, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::calls::{Args, Outcome};
use crate::dispatch::call;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload("@bool", "@bool", vec![DYN_TYPE], boolean)?;
    env.add_overload("@double", "@double", vec![DYN_TYPE], double)?;
    env.add_overload("@string", "@string", vec![DYN_TYPE], string)?;
    env.add_overload("@uint", "@uint", vec![DYN_TYPE], uint)
}

fn boolean<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    match args[0].downcast_ref::<CelString>().map(|text| text.inner()) {
        Some(letter @ ("T" | "F")) => Ok(CowVal::owned(CelBool::from(letter == "T"))),
        _ => call("bool", false, args),
    }
}

fn double<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    if let Some(text) = args[0].downcast_ref::<CelString>()
        && text.contains(|c: char| c.is_ascii_digit())
        && text.parse().is_ok_and(f64::is_infinite)
    {
        return Err(ExecutionError::function_error("double", "the number is out of range"));
    }
    call("double", false, args)
}

fn uint<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    if args[0].downcast_ref::<CelString>().is_some_and(|text| text.starts_with('+')) {
        return Err(ExecutionError::function_error("uint", "the number has a sign"));
    }
    call("uint", false, args)
}

fn string<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let text = if let Some(double) = args[0].downcast_ref::<CelDouble>() {
        shortest(*double.inner())
    } else if let Some(duration) = args[0].downcast_ref::<CelDuration>() {
        format!("{}s", duration.num_seconds() as f64 + f64::from(duration.subsec_nanos()) / 1e9)
    } else if let Some(time) = args[0].downcast_ref::<CelTimestamp>().map(|time| time.inner())
        && time.offset().local_minus_utc() != 0
    {
        let wall_clock = CelTimestamp::from(time.naive_local().and_utc().fixed_offset());
        text_of(&wall_clock)?.replace('Z', &time.offset().to_string())
    } else {
        return call("string", false, args);
    };
    Ok(CowVal::owned(CelString::from(text)))
}

/// What `string(value)` gives.
pub fn text_of(value: &dyn Val) -> Result<String, ExecutionError> {
    let text = string(vec![CowVal::Borrowed(value)])?;
    Ok(text.downcast_ref::<CelString>().map(|text| text.inner().to_owned()).unwrap_or_default())
}

fn shortest(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    match split_exponent(&scientific) {
        (mantissa, exponent @ (..-4 | 6..)) => format!("{mantissa}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

/// The two parts of a number in scientific notation.
pub fn split_exponent(scientific: &str) -> (&str, i32) {
    scientific.split_once('e').map_or((scientific, 0), |(mantissa, power)| (mantissa, power.parse().unwrap_or(0)))
}
