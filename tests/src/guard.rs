//! Setting up the guard as a user of a plain `run` would.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use crate::{ControlPlane, dist, run};

/// Where one replica serves the guard, and with which certificate.
pub struct Guard {
    pub address: SocketAddr,
    certificate: PathBuf,
    key: PathBuf,
}

/// Leaves the port in TIME_WAIT: for a minute, only a server that asks for the port by number gets it.
fn reserve_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _client = TcpStream::connect(address).unwrap();
    drop(listener.accept().unwrap());
    address
}

impl Guard {
    /// On a free port, with the control plane's own self-signed certificate.
    pub fn new(plane: &ControlPlane) -> Self {
        Self::with_certificate(plane.file("tls.crt"), plane.file("tls.key"))
    }

    pub fn with_certificate(certificate: PathBuf, key: PathBuf) -> Self {
        Self { address: reserve_address(), certificate, key }
    }

    /// The flags of `run`.
    pub fn flags(&self) -> Vec<String> {
        vec![
            format!("--guard-listen={}", self.address),
            format!("--tls-cert={}", self.certificate.display()),
            format!("--tls-key={}", self.key.display()),
        ]
    }

    /// Points the cluster's webhooks at this address.
    pub fn install(&self, plane: &ControlPlane) {
        self.run_kubectl(plane, "apply");
    }

    pub fn uninstall(&self, plane: &ControlPlane) {
        self.run_kubectl(plane, "delete");
    }

    fn run_kubectl(&self, plane: &ControlPlane, verb: &str) {
        let mut print = Command::new(dist("bin/scheduler-shim"));
        print.args(["run", "--print-guard-config"]).args(self.flags());
        let file = plane.file("webhooks.yaml");
        fs::write(&file, run(&mut print)).unwrap();
        run(plane.kubectl().args([verb, "-f"]).arg(file));
    }
}
