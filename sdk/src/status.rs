//! What a hook answers.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::Code;

/// A hook's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status {
    code: Code,
    reason: Reason,
    pub(crate) wait_millis: u32,
}

impl Status {
    /// No objection.
    pub const SUCCESS: Self = Self::bare(Code::Success);
    /// From PreFilter or PreScore: this pod does not need the per-node hook. From Bind: not mine.
    pub const SKIP: Self = Self::bare(Code::Skip);

    const fn bare(code: Code) -> Self {
        Self { code, reason: Reason(Text::Static("")), wait_millis: 0 }
    }

    /// A status with any code.
    #[inline]
    pub fn new(code: Code, reason: impl Into<Reason>) -> Self {
        Self { code, reason: reason.into(), wait_millis: 0 }
    }

    /// The pod does not fit, and evicting other pods might help.
    #[inline]
    pub fn unschedulable(reason: impl Into<Reason>) -> Self {
        Self::new(Code::Unschedulable, reason)
    }

    /// The pod does not fit, and evicting other pods would not help.
    #[inline]
    pub fn unresolvable(reason: impl Into<Reason>) -> Self {
        Self::new(Code::UnschedulableAndUnresolvable, reason)
    }

    /// The plugin broke. The pod is retried after backoff.
    pub fn error(reason: impl Into<Reason>) -> Self {
        Self::new(Code::Error, reason)
    }

    /// From Permit: hold the pod until it is allowed or rejected, for at most 15 minutes.
    pub fn wait(timeout: Duration) -> Self {
        Self { wait_millis: timeout.as_millis().try_into().unwrap_or(u32::MAX), ..Self::bare(Code::Wait) }
    }

    /// The code.
    #[inline]
    pub fn code(&self) -> Code {
        self.code
    }

    /// Whether the code is `Success`.
    #[inline]
    pub fn is_success(&self) -> bool {
        self.code == Code::Success
    }

    /// The reason, which may be empty.
    #[inline]
    pub fn reason(&self) -> &str {
        self.reason.as_str()
    }
}

/// Why a pod does not fit. Each line counts as one reason in the pod's message.
///
/// Nodes are tallied by equal text, so leave node names and changing numbers out. A `&'static str`
/// costs nothing, and a clone allocates nothing: format other text once, in PreFilter. The host cuts
/// a reason to 32 lines of 1 KiB.
#[derive(Clone)]
pub struct Reason(Text);

#[derive(Clone)]
enum Text {
    Static(&'static str),
    Shared(Rc<str>),
}

impl Reason {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Static(text) => text,
            Text::Shared(text) => text,
        }
    }
}

impl Default for Reason {
    fn default() -> Self {
        "".into()
    }
}

impl From<&'static str> for Reason {
    #[inline]
    fn from(text: &'static str) -> Self {
        Self(Text::Static(text))
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self(Text::Shared(text.into()))
    }
}

impl PartialEq for Reason {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Reason {}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
