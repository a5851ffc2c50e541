//! Asking a `docker-credential-NAME` program for a login.

use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::login::Login;

/// A helper may be waiting for a passphrase that nobody will type.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// How a helper says that it has no login for the server. It also exits with status 1.
const NOT_FOUND: &str = "credentials not found in native keychain";
/// The user name that marks the secret as an identity token.
const TOKEN_USER: &str = "<token>";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    username: String,
    secret: String,
}

struct Output {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

pub fn get(helper: &str, server: &str) -> Result<Option<Login>> {
    let program = format!("docker-credential-{helper}");
    let output = run(Command::new(&program).arg("get"), server, TIMEOUT);
    output.and_then(login_from).with_context(|| format!("the credential helper {program}"))
}

fn login_from(Output { status, stdout, stderr }: Output) -> Result<Option<Login>> {
    let reply = serde_json::from_str::<Reply>(&stdout);
    if !status.success() {
        if stdout.trim() == NOT_FOUND {
            return Ok(None);
        }
        // Helpers print errors on standard output, but a reply there holds a secret and must not be shown.
        let complaint = if reply.is_ok() { stderr } else { format!("{} {stderr}", stdout.trim()) };
        bail!("it ended with {status}: {}", complaint.trim());
    }
    // The parser's message could quote the secret.
    let Reply { username, secret } = reply.ok().context("its reply is not JSON with a Username and a Secret")?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        TOKEN_USER => Some(Login::IdentityToken(secret)),
        _ => Some(Login::Password { user: username, password: secret }),
    })
}

fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Output> {
    let deadline = Instant::now() + timeout;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("it could not be started")?;
    let output = converse(&mut child, input, deadline);
    if output.is_err() {
        // Killing and waiting fail only if the helper has ended already.
        let _ = child.kill();
        let _ = child.wait();
    }
    output
}

fn converse(child: &mut Child, input: &str, deadline: Instant) -> Result<Output> {
    const TOO_SLOW: &str = "it did not answer in time";
    let stdout = read_in_background(child.stdout.take())?;
    let stderr = read_in_background(child.stderr.take())?;
    if let Some(mut stdin) = child.stdin.take() {
        // A helper that fails early does not read its input, and its own message says more than a broken pipe.
        let _ = stdin.write_all(input.as_bytes());
    }
    let stdout = stdout.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok().context(TOO_SLOW)?;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            // An agent that the helper has started may keep this pipe open for good.
            let patience = if status.success() { Duration::ZERO } else { Duration::from_secs(1) };
            let stderr = stderr.recv_timeout(patience).unwrap_or_default();
            return Ok(Output { status, stdout, stderr });
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    bail!(TOO_SLOW)
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> Result<Receiver<String>> {
    let pipe = pipe.context("it has no pipe")?;
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("credentials".into()).spawn(move || {
        let mut bytes = Vec::new();
        // What came before an error is still worth showing.
        let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
        let _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
    })?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_that_never_answers_is_given_up() {
        let output = run(Command::new("sleep").arg("600"), "registry.example", Duration::from_millis(50));
        assert_eq!(output.err().unwrap().to_string(), "it did not answer in time");
    }
}
