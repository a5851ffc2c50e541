//! Finding a repository's login in Docker's `config.json`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::Deserialize;

use super::credential_helper;
use super::login::Login;

const DOCKER_HUB: &str = "docker.io";
/// The name under which `docker login` gives Docker Hub's login to a helper.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    /// `USER:PASSWORD`, in Base64.
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

/// Tries the registry's own helper, then the file's logins, then the helper for all registries.
pub fn find_login(registry: &str, repository: &str) -> Result<Option<Login>> {
    let Some(path) = path() else { return Ok(None) };
    let config = read(&path).with_context(|| path.display().to_string())?;
    let registry = canonical(registry);
    let server = if registry == DOCKER_HUB { DOCKER_HUB_SERVER } else { registry };

    let helpers = config.cred_helpers.unwrap_or_default();
    if let Some(helper) = matching(&helpers, registry, repository).find(|helper| !helper.is_empty()) {
        return credential_helper::get(helper, server);
    }
    for entry in matching(&config.auths.unwrap_or_default(), registry, repository) {
        if let Some(login) = entry.login().with_context(|| path.display().to_string())? {
            return Ok(Some(login));
        }
    }
    match given(&config.creds_store) {
        Some(helper) => credential_helper::get(helper, server),
        None => Ok(None),
    }
}

fn path() -> Option<PathBuf> {
    let directory = match std::env::var_os("DOCKER_CONFIG").filter(|directory| !directory.is_empty()) {
        Some(directory) => PathBuf::from(directory),
        None => PathBuf::from(std::env::var_os("HOME")?).join(".docker"),
    };
    Some(directory.join("config.json"))
}

fn read(path: &Path) -> Result<DockerConfig> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(DockerConfig::default());
    }
    // The parser's message could quote a password.
    serde_json::from_slice(&bytes)
        .map_err(|error| anyhow!("it is not a Docker config: see line {}, column {}", error.line(), error.column()))
}

/// Tools write an empty string for a field that is not set.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl Entry {
    /// An entry is empty when its login is kept by a helper.
    fn login(&self) -> Result<Option<Login>> {
        if let Some(token) = given(&self.registrytoken) {
            return Ok(Some(Login::RegistryToken(token.into())));
        }
        if let Some(token) = given(&self.identitytoken) {
            return Ok(Some(Login::IdentityToken(token.into())));
        }
        if let Some(auth) = given(&self.auth) {
            return Ok(Some(decode(auth).context("an `auth` is not USER:PASSWORD in Base64")?));
        }
        Ok(match (given(&self.username), given(&self.password)) {
            (Some(user), Some(password)) => Some(Login::Password { user: user.into(), password: password.into() }),
            _ => None,
        })
    }
}

fn decode(auth: &str) -> Option<Login> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(auth.trim().trim_end_matches('=')).ok()?;
    let (user, password) = str::from_utf8(&bytes).ok()?.split_once(':')?;
    Some(Login::Password { user: user.into(), password: password.into() })
}

fn canonical(registry: &str) -> &str {
    match registry {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB,
        other => other,
    }
}

/// How well a key suits a repository, from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    /// Docker ignores the path of a key that is a URL, such as `https://HOST/v1/`.
    UrlOfHost,
    /// For the kubelet and Podman, `HOST/PATH` covers the repositories under that path.
    Prefix { length: usize, is_bare: bool },
}

/// The values whose keys cover a repository, best first.
fn matching<'a, T>(map: &'a BTreeMap<String, T>, registry: &str, repository: &str) -> impl Iterator<Item = &'a T> {
    let mut found = Vec::new();
    for (key, value) in map {
        if let Some(quality) = match_key(key, registry, repository) {
            found.push((quality, value));
        }
    }
    found.sort_by(|(a, _), (b, _)| b.cmp(a));
    found.into_iter().map(|(_, value)| value)
}

fn match_key(key: &str, registry: &str, repository: &str) -> Option<Match> {
    let url = key.strip_prefix("https://").or_else(|| key.strip_prefix("http://"));
    let location = url.unwrap_or(key);
    let (host, path) = location.split_once('/').unwrap_or((location, ""));
    if canonical(host) != registry {
        return None;
    }
    let path = path.strip_prefix("v1/").or_else(|| path.strip_prefix("v2/")).unwrap_or(path);
    let path = path.trim_end_matches('/');
    if Path::new(repository).starts_with(path) {
        Some(Match::Prefix { length: path.len(), is_bare: url.is_none() })
    } else if url.is_some() {
        Some(Match::UrlOfHost)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_with_the_longest_path_that_covers_a_repository_is_best() {
        let keys = ["r.io", "https://r.io", "r.io/a", "https://r.io/a/b/", "https://r.io/api/docker", "r.io:5000"];
        let keys = keys.into_iter().chain([DOCKER_HUB_SERVER]);
        let map: BTreeMap<_, _> = keys.map(|key| (key.to_owned(), key)).collect();
        for (registry, repository, expected) in [
            ("r.io", "a/b/c", Some("https://r.io/a/b/")),
            ("r.io", "a/bc", Some("r.io/a")),
            ("r.io", "a", Some("r.io/a")),
            ("r.io", "ab", Some("r.io")),
            ("r.io:5000", "a", Some("r.io:5000")),
            ("docker.io", "library/a", Some(DOCKER_HUB_SERVER)),
            ("r.io.example", "a", None),
        ] {
            assert_eq!(matching(&map, registry, repository).next().copied(), expected, "{registry}/{repository}");
        }
        assert!(match_key("https://r.io/api/docker", "r.io", "a") == Some(Match::UrlOfHost));
        assert!(match_key("r.io/other", "r.io", "a").is_none());
    }
}
