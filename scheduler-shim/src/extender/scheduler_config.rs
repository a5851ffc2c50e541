//! `--print-scheduler-config`.

use std::net::{Ipv4Addr, SocketAddr};

use berth_abi::Hook;

use crate::plugins::Loaded;
use crate::tls::TlsArgs;

pub fn render(loaded: &Loaded, mut address: SocketAddr, tls: &TlsArgs) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let scheme = if tls.is_enabled() { "https" } else { "http" };
    let weight = weight(loaded);
    let mut config = format!(
        "\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# kube-scheduler does not top up a sample of nodes that an extender has rejected.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: {scheme}://{address}
    nodeCacheCapable: true
    filterVerb: filter
    preemptVerb: preempt
    prioritizeVerb: prioritize
    weight: {weight}
"
    );
    if tls.is_enabled() {
        config += "    enableHTTPS: true\n";
        config += "    tlsConfig:\n";
        config += "      caFile: /etc/kubernetes/berth/ca.crt\n";
    }
    if tls.checks_clients() {
        config += "      certFile: /etc/kubernetes/berth/client.crt\n";
        config += "      keyFile: /etc/kubernetes/berth/client.key\n";
    }
    config
}

/// The sum of the plugins' weights, averaged over profiles, so that they count as they would in `run`.
fn weight(loaded: &Loaded) -> i64 {
    let sum: i64 = loaded.guests_at(Hook::Score).iter().map(|enabled| enabled.weight.abs()).sum();
    let profiles = loaded.config.profiles.len().max(1) as i64;
    (sum / profiles).max(1)
}
