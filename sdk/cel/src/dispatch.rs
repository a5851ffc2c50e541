//! The thread's table of functions, through which a function can call the one that it stands in for.

use std::cell::OnceCell;
use std::sync::Arc;

use cel::common::value::CowVal;
use cel::{Env, ExecutionError};

thread_local! {
    static ENV: OnceCell<Arc<Env>> = const { OnceCell::new() };
}

/// The first call on a thread makes the table.
pub fn environment(make: fn() -> Env) -> Arc<Env> {
    ENV.with(|env| Arc::clone(env.get_or_init(|| Arc::new(make()))))
}

/// A member function's target is the first of the `args`.
pub fn call<'b, 'v>(name: &str, is_member: bool, args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    match ENV.with(|env| env.get()?.function(name)?.find_overload(is_member, &args)) {
        Some(function) => function(args),
        None => {
            Err(ExecutionError::no_such_overload(name, args.iter().map(|it| it.get_type().name().into()).collect()))
        }
    }
}
