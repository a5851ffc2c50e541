//! The functions that Kubernetes gives every expression.

mod amount;
mod calls;
mod conversions;
mod formats;
mod interpolation;
mod lists;
mod opaque;
mod optionals;
mod quantities;
mod re2;
mod regexes;
mod strings;
mod times;
mod uri;
mod urls;
mod versions;

use cel::extensions::{self, Lists};
use cel::{DeclarationError, Env};

pub use self::quantities::CelQuantity;
pub use self::versions::CelSemver;
use crate::meter;

/// A longer range costs more than Kubernetes allows.
const MAX_RANGE: usize = 1_000_000;

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib().with_optional_support(true);
    env.set_error_on_duplicate_map_keys(false);
    env.add_library(Lists::default().with_max_range_size(MAX_RANGE))?;
    let libraries = [
        extensions::bindings,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
        conversions::declare,
        formats::declare,
        interpolation::declare,
        lists::declare,
        meter::declare,
        optionals::declare,
        quantities::declare,
        regexes::declare,
        strings::declare,
        times::declare,
        urls::declare,
        versions::declare,
    ];
    for declare in libraries {
        declare(&mut env)?;
    }
    Ok(env)
}
