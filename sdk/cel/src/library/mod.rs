//! The functions that Kubernetes gives every expression.

mod formats;
mod lists;
mod opaque;
mod quantities;
mod regexes;
mod urls;
mod versions;

use cel::extensions::{self, Lists};
use cel::{DeclarationError, Env};

pub use self::quantities::CelQuantity;
pub use self::versions::CelSemver;
use crate::meter;

const MAX_RANGE: usize = 1000;

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib().with_optional_support(true);
    env.add_library(Lists::default().with_max_range_size(MAX_RANGE))?;
    let libraries = [
        extensions::bindings,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
        formats::declare,
        lists::declare,
        meter::declare,
        quantities::declare,
        regexes::declare,
        urls::declare,
        versions::declare,
    ];
    for declare in libraries {
        declare(&mut env)?;
    }
    Ok(env)
}
