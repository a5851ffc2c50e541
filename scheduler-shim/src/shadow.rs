//! `run --shadow`: following another scheduler, and writing nothing.

use std::net::SocketAddr;

use berth_scheduler::Mode;
use berth_scheduler::shadow::Findings;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use parking_lot::Mutex;
use std::sync::Arc;

use crate::cluster::{ClusterArgs, Session};
use crate::plugin_args::PluginArgs;
use crate::server::{Response, Routes};
use crate::{reload, server};

#[derive(Clone, Default)]
struct Published(Arc<Mutex<Findings>>);

impl Routes for Published {
    fn serves(&self, path: &str) -> bool {
        path == "/shadow"
    }

    async fn answer(&self, _: Request<Incoming>, _: bool) -> Response {
        let json = serde_json::to_vec_pretty(&*self.0.lock()).unwrap_or_default();
        server::reply(StatusCode::OK, "application/json", json)
    }
}

pub fn follow(plugins: &PluginArgs, cluster: &ClusterArgs, address: SocketAddr) -> anyhow::Result<()> {
    let (loader, loaded) = plugins.load()?;
    let mut session = Session::new(Mode::Shadow, cluster, &loaded)?;
    let published = Published::default();
    server::start(&session, address, None, Some(published.clone()))?;
    reload::start(&session, plugins.clone(), loader, loaded, |_| Ok(()))?;
    tracing::info!("starting as a shadow, which writes nothing");
    session.watch();

    let mut next_step = None;
    while !session.is_stopping() {
        session.pump(next_step)?;
        next_step = session.step_shadow(&mut published.0.lock());
    }
    Ok(())
}
