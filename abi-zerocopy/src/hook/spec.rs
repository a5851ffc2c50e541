//! The columns of the table of hooks.

use super::code::Code;
use crate::tag::Tag;

/// All that the host, the config and the SDKs need to know of one hook.
#[derive(Clone, Copy, Debug)]
pub struct HookSpec {
    /// The method of the Rust SDK's `Plugin`; empty if the SDK answers by itself. Go's interface is named
    /// after the hook.
    pub method: &'static str,
    pub enabled_by: EnabledBy,
    /// The statuses that the call may give, beyond Success and Error.
    pub codes: &'static [Code],
    /// Whether a built-in plugin may also answer Wait.
    pub built_in_may_wait: bool,
    pub results: NodeResults,
    /// The records that count only in this hook's reply. A record that no hook lists counts in every reply.
    pub records: &'static [Tag],
    /// Whether the plugin holds state for the cycle after this call, and so is owed a Release.
    pub keeps_state: bool,
    /// Whether the hook undoes or ends earlier work. Such a hook runs even while its plugin is paused, or cannot
    /// see all that it reads.
    pub cleans_up: bool,
    /// Whether samples and dry runs call the hook many times, which then share one timeout.
    pub is_repeated: bool,
    /// Whether calls count in the metric of plugin evaluations.
    pub counts_evaluations: bool,
    pub in_extender: InExtender,
}

impl HookSpec {
    /// What a row of the table leaves out.
    pub(super) const DEFAULTS: Self = Self {
        method: "",
        enabled_by: EnabledBy::Host,
        codes: &[],
        built_in_may_wait: false,
        results: NodeResults::Unused,
        records: &[],
        keeps_state: true,
        cleans_up: false,
        is_repeated: false,
        counts_evaluations: false,
        in_extender: InExtender::Accepted,
    };

    /// Whether any plugin may give this status for the call as a whole.
    #[inline]
    pub fn allows(&self, code: Code) -> bool {
        matches!(code, Code::Success | Code::Error) || self.codes.contains(&code)
    }

    /// Whether a plugin has the hook only if its declaration says so.
    #[inline]
    pub const fn is_declared(&self) -> bool {
        !matches!(self.enabled_by, EnabledBy::Host)
    }
}

/// What decides which plugins run at a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnabledBy {
    /// Every plugin gets the call, without declaring it.
    Host,
    /// The hook is an extension point, with this key under a profile's `plugins`.
    Key(&'static str),
    /// The hook runs in the plugins that are enabled at the extension point with this key.
    KeyOfOther(&'static str),
    /// A config cannot name the hook, so it runs in each of the profile's plugins that declares it.
    Declaration,
    /// The hook has no list of plugins. The host asks a plugin that declares it when reusing that plugin's answers.
    Reuse,
}

/// What the frame's results, one per node, mean at a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeResults {
    Unused,
    /// Out: Success or a rejection, packed as a [`verdict`](crate::frame::verdict).
    Verdicts,
    /// Out: from 0 to 100.
    Scores,
    /// Out: any number.
    Groups,
    /// In: the code that rejected the node.
    Rejections,
}

impl NodeResults {
    /// Whether the plugin writes the results.
    #[inline]
    pub const fn are_output(self) -> bool {
        matches!(self, Self::Verdicts | Self::Scores | Self::Groups)
    }
}

/// What `scheduler-shim extender` makes of a plugin that has the hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InExtender {
    Accepted,
    /// The hook never runs, and a warning says so.
    Skipped,
    /// The plugin is refused: it cannot work without being told which node was chosen.
    Refused,
}
