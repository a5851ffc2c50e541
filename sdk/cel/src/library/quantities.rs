//! `quantity("40Gi")` and its methods.

use berth_abi::Quantity;
use cel::common::types::{CelBool, CelDouble, CelInt, CelString};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::amount::Amount;
use super::opaque::opaque;

#[derive(Clone, Debug, PartialEq)]
pub struct CelQuantity(Amount);

impl From<Quantity> for CelQuantity {
    fn from(quantity: Quantity) -> Self {
        Self(Amount::from_millis(quantity.millis()))
    }
}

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
    let error = || ExecutionError::function_error("quantity", format!("{:?} is not a quantity", text.inner()));
    Amount::parse(text).map(CelQuantity).ok_or_else(error)
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    Amount::parse(text).is_some().into()
}

fn sign(this: &CelQuantity) -> CelInt {
    (this.0.compare(Amount::from_units(0)) as i64).into()
}

fn compare_to(this: &CelQuantity, other: &CelQuantity) -> CelInt {
    (this.0.compare(other.0) as i64).into()
}

fn is_greater_than(this: &CelQuantity, other: &CelQuantity) -> CelBool {
    this.0.compare(other.0).is_gt().into()
}

fn is_less_than(this: &CelQuantity, other: &CelQuantity) -> CelBool {
    this.0.compare(other.0).is_lt().into()
}

fn is_integer(this: &CelQuantity) -> CelBool {
    this.0.integer().is_some().into()
}

fn as_integer(this: &CelQuantity) -> Result<CelInt, ExecutionError> {
    let error = || ExecutionError::function_error("asInteger", "cannot convert value to integer");
    this.0.integer().map(CelInt::from).ok_or_else(error)
}

fn as_approximate_float(this: &CelQuantity) -> CelDouble {
    this.0.approximate().into()
}

fn add(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
    CelQuantity(this.0 + other.0)
}

fn add_int(this: &CelQuantity, units: &CelInt) -> CelQuantity {
    CelQuantity(this.0 + Amount::from_units(*units.inner()))
}

fn sub(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
    CelQuantity(this.0 + -other.0)
}

fn sub_int(this: &CelQuantity, units: &CelInt) -> CelQuantity {
    CelQuantity(this.0 + -Amount::from_units(*units.inner()))
}
