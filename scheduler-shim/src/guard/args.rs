//! The guard's flags, and starting it.

use std::io::Write;
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use berth_client::{Election, Term};

use super::leader::{ADDRESS_ANNOTATION, Leadership};
use super::lookups::Lookups;
use super::routes::GuardRoutes;
use super::rulings::Rulings;
use super::{upkeep, webhooks};
use crate::bad_input::BadInput;
use crate::cluster::Session;
use crate::server;
use crate::tls::{Tls, TlsArgs};

#[derive(clap::Args)]
pub struct GuardArgs {
    /// Serve the guard there, which keeps other schedulers from giving away the same room
    #[arg(long, value_name = "ADDR", requires_all = ["tls_cert", "tls_key"], conflicts_with = "shadow")]
    guard_listen: Option<String>,
    /// The guard's PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "guard_listen")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "guard_listen")]
    tls_key: Option<PathBuf>,
    /// Print the webhooks that call the guard, for `kubectl apply -f -`, and exit
    #[arg(long, requires = "guard_listen")]
    print_guard_config: bool,
}

/// The running guard.
pub struct Guard {
    leadership: Arc<Leadership>,
}

impl GuardArgs {
    pub fn is_enabled(&self) -> bool {
        self.guard_listen.is_some()
    }

    pub fn only_prints(&self) -> bool {
        self.print_guard_config
    }

    pub fn print_config(&self, election: &Election) -> anyhow::Result<()> {
        let (Some(address), Some(tls)) = (&self.guard_listen, self.load_tls()?) else { return Ok(()) };
        let has_host_and_port = |(host, port): (&str, &str)| !host.is_empty() && port.parse::<NonZeroU16>().is_ok();
        if !address.rsplit_once(':').is_some_and(has_host_and_port) {
            return Err(
                anyhow!("--guard-listen: the webhooks need a host and a port, not {address:?}").context(BadInput)
            );
        }
        let is_wildcard = address.parse().is_ok_and(|address: SocketAddr| address.ip().is_unspecified());
        if is_wildcard {
            tracing::warn!(
                "the webhooks call {address}; print them with an address at which the API server reaches Berth"
            );
        }
        let webhooks = webhooks::manifests(address, &tls.identity(), election);
        Ok(writeln!(std::io::stdout(), "{webhooks:#}")?)
    }

    /// `None` without `--guard-listen`. The election gets the address at which standbys reach this replica.
    pub fn start(&self, session: &Session, election: &mut Election) -> anyhow::Result<Option<Guard>> {
        let (Some(address), Some(tls)) = (&self.guard_listen, self.load_tls()?) else { return Ok(None) };
        let address = server::address(address).map_err(|error| anyhow!("--guard-listen: {error}")).context(BadInput)?;
        let tls = Arc::new(tls);
        let api = session.api().unthrottled();
        let leadership = Arc::new(Leadership::new(api.clone(), election, Arc::clone(&tls))?);
        let lookups = Lookups::new(api);
        let rulings = Rulings::new(session.inbox().clone(), lookups.clone(), Arc::clone(session.metrics()));
        let routes = GuardRoutes::new(Arc::clone(&tls), Arc::clone(&leadership), rulings, lookups.clone());
        let bound = server::start_guard(session, address, tls, routes)?;
        election.annotations.insert(ADDRESS_ANNOTATION.into(), server::reachable(bound));

        let probing = upkeep::probe(lookups.clone(), election.namespace.clone(), Arc::clone(&leadership));
        session.runtime().spawn(probing);
        session.runtime().spawn(upkeep::warn_if_never_called(Arc::clone(&leadership), Arc::clone(session.metrics())));
        session.runtime().spawn(upkeep::withdraw_what_was_never_stored(lookups, session.inbox().clone()));
        Ok(Some(Guard { leadership }))
    }

    fn load_tls(&self) -> anyhow::Result<Option<Tls>> {
        TlsArgs::without_client_ca(self.tls_cert.clone(), self.tls_key.clone()).load().context(BadInput)
    }
}

impl Guard {
    /// `None` while this replica is a standby.
    pub fn set_term(&self, term: Option<Arc<Term>>) {
        self.leadership.set_term(term);
    }
}
