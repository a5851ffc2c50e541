//! Choosing whom to ask: the running scheduler, or a copy of the cluster.

use anyhow::{Context, anyhow};
use berth_client::Access;
use berth_scheduler::Mode;
use serde_json::Value;

use super::local;
use super::report::Report;
use crate::bad_input::BadInput;
use crate::cluster::{ClusterArgs, Lister, Session, pod_path};
use crate::plugin_args::PluginArgs;
use crate::questions::Asker;
use crate::simulate::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The pod; without a namespace, it is in default
    #[arg(value_name = "NAMESPACE/POD")]
    pod: String,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let inquiry =
        Inquiry { pod: &args.pod, namespace: Some("default"), plugins: &args.plugins, cluster: &args.cluster };
    inquiry.answer(args.output)
}

/// Whether `text` is safe as one segment of a request's path.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    text.starts_with(char::is_alphanumeric) && text.bytes().all(is_allowed)
}

pub struct Inquiry<'a> {
    /// `POD` or `NAMESPACE/POD`.
    pub pod: &'a str,
    /// For a pod that names none. `None` takes the context's.
    pub namespace: Option<&'a str>,
    pub plugins: &'a PluginArgs,
    pub cluster: &'a ClusterArgs,
}

impl Inquiry<'_> {
    pub fn answer(&self, output: Format) -> anyhow::Result<()> {
        let (namespace, name) =
            self.pod.split_once('/').map_or((self.namespace, self.pod), |(its, name)| (Some(its), name));
        if !namespace.is_none_or(is_name) || !is_name(name) {
            return Err(anyhow!("{:?} is not NAMESPACE/POD", self.pod).context(BadInput));
        }
        let config = self.plugins.read_config().context(BadInput)?;
        let access = self.cluster.access(&config.client)?;
        let lister = Lister::connect(access.clone(), &config.client)?;
        let pod = get_pod(&lister, namespace.unwrap_or(access.namespace()), name)?;

        let mut report = Report::new(&pod);
        let asks_scheduler = report.is_pending() && !self.plugins.is_explicit();
        let answer = asks_scheduler.then(|| Asker::new(&lister, &config.leader_election.namespace).ask(&[&pod]));
        match answer.map(|answers| answers.map(|mut answers| answers.pop().flatten())) {
            Some(Ok(Some(answer))) => report.take_answer(answer),
            Some(Err(error)) => {
                tracing::warn!("the running scheduler could not be asked: {error:#}");
                self.try_on_a_copy(&pod, access, &mut report)?;
            }
            Some(Ok(None)) => {
                tracing::warn!("Berth runs, and does not have this pod in its queue; check its schedulerName");
                self.try_on_a_copy(&pod, access, &mut report)?;
            }
            None => self.try_on_a_copy(&pod, access, &mut report)?,
        }
        output.print(&report, |out| report.write_text(out))
    }

    fn try_on_a_copy(&self, pod: &Value, access: Access, report: &mut Report) -> anyhow::Result<()> {
        let (_loader, loaded) = self.plugins.load()?;
        let mut session = Session::with_access(Mode::Simulate { explain: true }, self.cluster, access, &loaded, false)?;
        // What the pod's scheduler has written into it is worth more than a guess that lacks its config.
        let prefers_verdict = report.has_verdict() && !self.plugins.is_explicit();
        match local::explain(&mut session, pod) {
            Ok(explanation) if prefers_verdict && explanation.outcome.is_ok() => report.take_verdict(),
            Err(_) if prefers_verdict => report.take_verdict(),
            explanation => {
                report.take_explanation(explanation?, &loaded.config);
                if self.plugins.config.is_none() {
                    tracing::warn!(
                        "this was worked out on a copy of the cluster with the default plugins; for the scheduler's \
                         own, pass its config with --config"
                    );
                }
            }
        }
        Ok(())
    }
}

fn get_pod(lister: &Lister, namespace: &str, name: &str) -> anyhow::Result<Value> {
    match lister.get(&pod_path(namespace, name)) {
        Err(error) if error.is_not_found() => Err(anyhow!("there is no pod {namespace}/{name}").context(BadInput)),
        pod => Ok(pod?),
    }
}
