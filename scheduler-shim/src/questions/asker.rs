//! The asker's side: finding the schedulers that run, and asking them.

use std::time::Duration;

use anyhow::{Context, bail};
use berth_abi::{Kind, is_dns_subdomain};
use berth_client::Verb;
use berth_objects::BuiltIn;
use berth_scheduler::Answer;
use bytes::Bytes;
use serde_json::Value;

use super::protocol::{ADDRESS_ANNOTATION, MAX_QUESTIONS, PATH, Question, Reply};
use crate::cluster::Lister;

const CONFIG_MAPS: Kind = BuiltIn::ConfigMap.kind();
const LEASES: Kind = BuiltIn::Lease.kind();
/// On the ConfigMaps in `kube-public` with which the chart says where an installation answers.
const LABEL: &str = "berth/answers";
const TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The proxy picks one of the replicas at random.
const TRIES_FOR_THE_LEADER: usize = 30;

/// The way to one installation.
enum Route {
    /// A path on the API server.
    Proxy(String),
    /// A host and a port.
    Direct(String),
}

pub struct Asker<'l> {
    lister: &'l Lister,
    routes: Vec<Route>,
    lease_namespace: &'l str,
}

fn proxy_route(config_map: &Value) -> Option<Route> {
    config_map["metadata"]["labels"][LABEL].as_str()?;
    let name = |key: &str| config_map["data"][key].as_str().filter(|name| is_dns_subdomain(name));
    Some(Route::Proxy(format!(
        "/api/v1/namespaces/{}/services/{}:http/proxy{PATH}",
        name("namespace")?,
        name("service")?
    )))
}

fn direct_route(lease: &Value) -> Option<Route> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    Some(Route::Direct(lease["metadata"]["annotations"][ADDRESS_ANNOTATION].as_str()?.into()))
}

impl<'l> Asker<'l> {
    /// Only the namespace of our own Lease is searched, since whoever may write a Lease can name any address.
    pub fn new(lister: &'l Lister, lease_namespace: &'l str) -> Self {
        let list = |kind, namespace| lister.objects(kind, namespace, "").unwrap_or_default();
        let mut routes = Vec::from_iter(list(CONFIG_MAPS, "kube-public").iter().filter_map(proxy_route));
        routes.extend(list(LEASES, lease_namespace).iter().filter_map(direct_route));
        Self { lister, routes, lease_namespace }
    }

    /// For each pod, the answer of the installation that has it in its queue. It fails if none could be asked.
    pub fn ask(&self, pods: &[&Value]) -> anyhow::Result<Vec<Option<Answer>>> {
        let mut answers = vec![None; pods.len()];
        let mut outcome = Err(anyhow::anyhow!(
            "no running Berth was found: you can read neither the chart's ConfigMap in kube-public, nor a Lease of \
             Berth's in {}",
            self.lease_namespace
        ));
        for route in &self.routes {
            let asked = self.ask_by(route, pods, &mut answers);
            outcome = outcome.or(asked);
            if outcome.is_ok() && answers.iter().all(Option::is_some) {
                break;
            }
        }
        outcome.map(|()| answers)
    }

    fn ask_by(&self, route: &Route, pods: &[&Value], answers: &mut [Option<Answer>]) -> anyhow::Result<()> {
        // An empty list is sent too, since the reply shows that Berth runs.
        for start in (0..pods.len().max(1)).step_by(MAX_QUESTIONS) {
            let pods = &pods[start..pods.len().min(start + MAX_QUESTIONS)];
            let body = serde_json::to_vec(&Vec::from_iter(pods.iter().map(|pod| Question::about(pod))))?;
            let reply = self.lister.wait_for(async { tokio::time::timeout(TIMEOUT, self.post(route, body)).await });
            let replies: Vec<Option<Reply>> = serde_json::from_slice(&reply.context("Berth did not answer in time")??)?;
            for (answer, reply) in answers[start..].iter_mut().zip(replies) {
                *answer = answer.take().or(reply.map(Reply::into_answer));
            }
        }
        Ok(())
    }

    async fn post(&self, route: &Route, body: Vec<u8>) -> anyhow::Result<Bytes> {
        let path = match route {
            Route::Proxy(path) => path,
            Route::Direct(address) => {
                return post_directly(address, body).await.with_context(|| format!("asking {address}"));
            }
        };
        for _ in 0..TRIES_FOR_THE_LEADER {
            match self.lister.api().call(Verb::CreateFromJson(&body), path).await {
                Err(error) if error.code() == Some(http::StatusCode::MISDIRECTED_REQUEST.as_u16()) => {}
                reply => return reply.context("asking through the API server"),
            }
        }
        bail!("none of Berth's replicas is the leader")
    }
}

async fn post_directly(address: &str, body: Vec<u8>) -> anyhow::Result<Bytes> {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).tls_certs_only([]);
    let request = client.connect_timeout(CONNECT_TIMEOUT).build()?.post(format!("http://{address}{PATH}")).body(body);
    Ok(request.send().await?.error_for_status()?.bytes().await?)
}
