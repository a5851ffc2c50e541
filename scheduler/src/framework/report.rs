//! Report: what a plugin says of objects' status, and its gauges.

use berth_abi::frame::Call;
use berth_abi::{Code, Hook};

use super::runner::Framework;
use crate::configuration::PluginIndex;

/// Calls the plugin with these records, and gives those of its reply. `None` if it has failed, which is logged.
pub(crate) fn report(framework: &mut Framework, plugin: PluginIndex, input: &[u8]) -> Option<Vec<u8>> {
    let call = Call::new(Hook::Report, framework.cycle().id());
    let outcome = framework.with_input(|records| records.extend(input), |framework| framework.send(plugin, call));
    matches!(outcome, Ok(Code::Success)).then(|| framework.reply().output.clone())
}
