//! `quantity("40Gi")` and its methods.

use berth_abi::Quantity;
use cel::common::types::{CelBool, CelDouble, CelInt, CelString};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::opaque::opaque;

#[derive(Clone, Debug, PartialEq)]
pub struct CelQuantity(pub Quantity);

opaque!(CelQuantity, "kubernetes.Quantity");

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn quantity: (CelString) -> Result<CelQuantity>)?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    add_overload!(env, fn sign: (CelQuantity) -> CelInt)?;
    add_member_overload!(env, fn sign: (CelQuantity) -> CelInt)?;
    add_member_overload!(env, fn compare_to: (CelQuantity, CelQuantity) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (CelQuantity, CelQuantity) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (CelQuantity, CelQuantity) -> CelBool)?;
    add_member_overload!(env, fn is_integer: (CelQuantity) -> CelBool)?;
    add_member_overload!(env, fn as_integer: (CelQuantity) -> Result<CelInt>)?;
    add_member_overload!(env, fn as_approximate_float: (CelQuantity) -> CelDouble)?;
    add_member_overload!(env, fn add: (CelQuantity, CelQuantity) -> CelQuantity)?;
    add_member_overload!(env, fn add_int: (CelQuantity, CelInt) -> CelQuantity, name = "add")?;
    add_member_overload!(env, fn sub: (CelQuantity, CelQuantity) -> CelQuantity)?;
    add_member_overload!(env, fn sub_int: (CelQuantity, CelInt) -> CelQuantity, name = "sub")
}

fn quantity(text: &CelString<'_>) -> Result<CelQuantity, ExecutionError> {
    text.parse().map(CelQuantity).map_err(|error| ExecutionError::function_error("quantity", error))
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    text.parse::<Quantity>().is_ok().into()
}

fn sign(this: &CelQuantity) -> CelInt {
    this.0.millis().signum().into()
}

fn compare_to(this: &CelQuantity, other: &CelQuantity) -> CelInt {
    (this.0.cmp(&other.0) as i64).into()
}

fn is_greater_than(this: &CelQuantity, other: &CelQuantity) -> CelBool {
    (this.0 > other.0).into()
}

fn is_less_than(this: &CelQuantity, other: &CelQuantity) -> CelBool {
    (this.0 < other.0).into()
}

fn integer(quantity: Quantity) -> Option<i64> {
    Some(quantity.units()).filter(|units| Quantity::from_units(*units) == quantity)
}

fn is_integer(this: &CelQuantity) -> CelBool {
    integer(this.0).is_some().into()
}

fn as_integer(this: &CelQuantity) -> Result<CelInt, ExecutionError> {
    let error = || ExecutionError::function_error("asInteger", "cannot convert value to integer");
    integer(this.0).map(CelInt::from).ok_or_else(error)
}

fn as_approximate_float(this: &CelQuantity) -> CelDouble {
    integer(this.0).map_or(this.0.millis() as f64 / 1000.0, |units| units as f64).into()
}

fn add(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
    CelQuantity(this.0 + other.0)
}

fn add_int(this: &CelQuantity, units: &CelInt) -> CelQuantity {
    CelQuantity(this.0 + Quantity::from_units(*units.inner()))
}

fn sub(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
    CelQuantity(this.0 - other.0)
}

fn sub_int(this: &CelQuantity, units: &CelInt) -> CelQuantity {
    CelQuantity(this.0 - Quantity::from_units(*units.inner()))
}
