//! `check`: what `run` and `extender` would refuse at start, found with no cluster.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Context;
use berth_client::Access;
use berth_scheduler::Mode;

use crate::bad_input::BadInput;
use crate::extender;
use crate::plugin_args::PluginArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,
    /// Check for `extender`, which refuses plugins with some hooks, instead of for `run`
    #[arg(long)]
    extender: bool,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (_loader, loaded) = args.plugins.load()?;
    if args.extender {
        extender::check_hooks(&loaded).context(BadInput)?;
    }
    if let Some(kubeconfig) = loaded.config.client.kubeconfig.as_deref() {
        Access::find(Some(kubeconfig), None).context("clientConnection.kubeconfig").context(BadInput)?;
    }
    let mode = if args.extender { Mode::Extender } else { Mode::Run };
    loaded.scheduler(mode, Arc::default()).context(BadInput)?;
    Ok(writeln!(io::stdout(), "The config and its plugins are accepted.")?)
}
