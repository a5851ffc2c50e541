//! The hooks that a plugin has.

use super::table::Hook;

/// A set of hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hooks(u32);

impl Hooks {
    /// No hook.
    pub const NONE: Self = Self(0);

    /// This set and `hook`.
    #[must_use]
    pub const fn with(self, hook: Hook) -> Self {
        Self(self.0 | 1 << hook as u32)
    }

    /// The hooks that these methods of a Rust plugin implement. Other names are ignored.
    #[doc(hidden)]
    pub const fn of_methods(mut methods: &[&str]) -> Self {
        let mut hooks = Self::NONE;
        while let [method, rest @ ..] = methods {
            if let Some(hook) = hook_of_method(method) {
                hooks = hooks.with(hook);
            }
            methods = rest;
        }
        hooks
    }

    /// Whether `hook` is in the set.
    pub const fn contains(self, hook: Hook) -> bool {
        self.0 & 1 << hook as u32 != 0
    }

    /// The hooks, in numeric order.
    pub fn iter(self) -> impl Iterator<Item = Hook> {
        Hook::ALL.iter().copied().filter(move |hook| self.contains(*hook))
    }
}

const _: () = assert!(Hook::ALL.len() <= u32::BITS as usize, "`Hooks` needs more bits");

const fn hook_of_method(method: &str) -> Option<Hook> {
    let mut candidates = Hook::ALL;
    while let [hook, rest @ ..] = candidates {
        // `==` on strings is not const. Method names are in lower case, so this is the same test.
        if hook.spec().method.eq_ignore_ascii_case(method) {
            return Some(*hook);
        }
        candidates = rest;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_name_their_hooks() {
        let hooks = Hooks::of_methods(&["new", "sort_key", "filter", "normalize_score"]);
        assert_eq!(Vec::from_iter(hooks.iter()), [Hook::QueueSort, Hook::Filter]);
    }
}
