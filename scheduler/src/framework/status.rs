//! Why a pod does not go on.

use berth_abi::Code;

use crate::configuration::PluginIndex;

/// A rejection or an error, validated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    pub code: Code,
    /// Printable, with one reason a line.
    pub reason: String,
    /// `None` if Berth itself objects.
    pub plugin: Option<PluginIndex>,
}

impl Status {
    pub(crate) fn of_plugin(plugin: PluginIndex, code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), plugin: Some(plugin) }
    }

    pub(crate) fn of_berth(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), plugin: None }
    }

    /// Whether something broke, as opposed to the pod not fitting.
    pub fn is_error(&self) -> bool {
        self.code == Code::Error
    }

    /// The reasons on one line.
    pub fn message(&self) -> String {
        self.reason.replace('\n', ", ")
    }
}
