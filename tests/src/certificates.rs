use std::path::Path;
use std::process::Command;

use crate::run;

const SIGNED: &str = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";

/// Writes `ca`, `server` (for 127.0.0.1) and `client`, each as `.crt` and `.key`.
pub fn certificates(directory: &Path) {
    issue(directory, "ca", "");
    issue(directory, "server", SIGNED);
    renew_client_certificate(directory);
}

/// Replaces `client` with a new key and certificate from the same CA.
pub fn renew_client_certificate(directory: &Path) {
    issue(directory, "client", SIGNED);
}

fn issue(directory: &Path, name: &str, more_args: &str) {
    let args = format!(
        "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
         -subj /CN={name} -keyout {name}.key -out {name}.crt {more_args}"
    );
    run(Command::new("openssl").current_dir(directory).args(args.split_whitespace()));
}
