use std::path::Path;
use std::process::Command;

use crate::run;

/// Writes `ca`, `server` (for 127.0.0.1) and `client`, each as `.crt` and `.key`.
pub fn certificates(directory: &Path) {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("server", signed), ("client", signed)] {
        let args = format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        run(Command::new("openssl").current_dir(directory).args(args.split_whitespace()));
    }
}
