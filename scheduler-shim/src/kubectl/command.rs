//! Its command line.

use anyhow::{Context, anyhow};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{jobs, queues};
use crate::bad_input::BadInput;
use crate::cluster::{ClusterArgs, Lister};
use crate::config::Config;
use crate::explain::{Inquiry, is_name};
use crate::plugin_args::PluginArgs;
use crate::questions::Asker;
use crate::simulate::Format;

pub const NAME: &str = "kubectl-berth";

/// Ask Berth who uses what, and why a pod waits.
#[derive(Parser)]
#[command(name = NAME, bin_name = "kubectl berth")]
pub struct Cli {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say why a pod is Pending, or why it is where it is
    Explain {
        /// POD, pod/POD or NAMESPACE/POD
        pod: String,
        #[command(flatten)]
        plugins: PluginArgs,
    },
    /// List the jobs that wait, in the order of their turns
    Jobs {
        /// Those of every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
    },
    /// Show the Queues as a tree, and the ElasticQuotas, with what each uses and borrows
    Queues,
}

impl Cli {
    /// As in kubectl, a flag may stand before or after the command.
    pub fn read(version: &'static str) -> Self {
        let command = Self::command().version(version).mut_args(|arg| arg.global(true));
        let matches = command.mut_arg("node_selector", |arg| arg.hide(true)).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub fn run(&self) -> anyhow::Result<()> {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        if let Some(namespace) = namespace.filter(|namespace| !is_name(namespace)) {
            return Err(anyhow!("{namespace:?} is no namespace's name").context(BadInput));
        }
        if let Command::Explain { pod, plugins } = &self.command {
            let pod = pod.strip_prefix("pod/").or(pod.strip_prefix("pods/")).unwrap_or(pod);
            return Inquiry { pod, namespace, plugins, cluster: &self.cluster }.answer(self.output);
        }
        let config = Config::load(None, &[]).context(BadInput)?;
        let access = self.cluster.access(&config.client)?;
        let own_namespace = namespace.unwrap_or(access.namespace()).to_owned();
        let lister = Lister::connect(access, &config.client)?;
        let asker = Asker::new(&lister, &config.leader_election.namespace);
        let Command::Jobs { all_namespaces } = self.command else {
            if let Err(error) = asker.ask(&[]) {
                tracing::warn!("these figures may be out of date, since Berth could not be reached: {error:#}");
            }
            return queues::print(&lister, namespace, &own_namespace, self.output);
        };
        jobs::print(&lister, &asker, if all_namespaces { "" } else { &own_namespace }, self.output)
    }
}
