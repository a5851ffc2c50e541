//! A process's open file descriptors, from `/proc`.

use std::collections::BTreeSet;
use std::fs;

use berth_tests::{Api, Shim};

/// What each descriptor refers to, such as a path or `socket:[INODE]`.
#[derive(Debug)]
pub struct Descriptors {
    /// Each watch has a connection, and a pool keeps as many more as there have lately been requests at once.
    /// So their number follows the load, and hides a small leak.
    pub api_connections: BTreeSet<String>,
    pub others: Vec<String>,
}

impl Descriptors {
    pub fn of(shim: &Shim, api: &Api) -> Self {
        let open = targets(shim);
        let to_api_server = sockets_connected_to(api);
        let (api_connections, others): (Vec<_>, _) = open.into_iter().partition(|it| to_api_server.contains(it));
        Self { api_connections: api_connections.into_iter().collect(), others }
    }

    pub fn is_any_api_connection_open(&self, shim: &Shim) -> bool {
        targets(shim).iter().any(|target| self.api_connections.contains(target))
    }
}

fn targets(shim: &Shim) -> Vec<String> {
    let entries = fs::read_dir(format!("/proc/{}/fd", shim.pid())).unwrap();
    // A descriptor may be closed between the listing and the reading.
    let links = entries.filter_map(|entry| fs::read_link(entry.unwrap().path()).ok());
    links.map(|target| target.display().to_string()).collect()
}

fn sockets_connected_to(api: &Api) -> BTreeSet<String> {
    const REMOTE_ADDRESS: usize = 2;
    const INODE: usize = 9;
    let port: u16 = api.server.rsplit(':').next().unwrap().parse().unwrap();
    let table = fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let connected = rows.filter(|row| row[REMOTE_ADDRESS].ends_with(&format!(":{port:04X}")));
    connected.map(|row| format!("socket:[{}]", row[INODE])).collect()
}
