//! Finding the cluster and the credentials for it, at the start and again as they are rotated.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use http::{HeaderValue, header};
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::proxy;

const USER_AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
enum Origin {
    /// Without a path, `$KUBECONFIG` or `~/.kube/config`. The context is the one that was current
    /// at the start: `kubectl config use-context` must not move a running scheduler.
    Kubeconfig {
        path: Option<PathBuf>,
        context: String,
    },
    ServiceAccount,
}

/// One reading of the way to the API server.
#[derive(Clone)]
pub struct Access {
    origin: Origin,
    config: kube::Config,
    /// Differs once a credential or the CA does.
    fingerprint: u64,
    /// A pipe, as from a shell's process substitution, can be read only once.
    has_pipe: bool,
}

impl Access {
    /// With no kubeconfig named, it uses `$KUBECONFIG`, `~/.kube/config` or the pod's service account.
    pub fn find(path: Option<&Path>) -> anyhow::Result<Self> {
        if let Some(path) = path {
            return Self::from_kubeconfig(Some(path), None).with_context(|| format!("kubeconfig {}", path.display()));
        }
        Self::from_kubeconfig(None, None).or_else(|no_kubeconfig| {
            Self::from_service_account().map_err(|not_in_cluster| {
                anyhow!(
                    "no cluster found; pass --kubeconfig: in-cluster: ({not_in_cluster:#}), \
                     kubeconfig: ({no_kubeconfig:#})"
                )
            })
        })
    }

    /// Reads the same files again.
    pub fn reread(&self) -> anyhow::Result<Self> {
        if self.has_pipe {
            return Ok(self.clone());
        }
        let new = match &self.origin {
            Origin::Kubeconfig { path, context } => Self::from_kubeconfig(path.as_deref(), Some(context))?,
            Origin::ServiceAccount => Self::from_service_account()?,
        };
        ensure!(new.config.cluster_url == self.config.cluster_url, "the server changes only at a restart");
        Ok(new)
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.fingerprint != other.fingerprint
    }

    /// Whether a command makes the credentials, so that each new client may get new ones.
    pub fn runs_command(&self) -> bool {
        self.config.auth_info.exec.is_some()
    }

    /// The API server's host and port.
    pub fn host(&self) -> &str {
        self.config.cluster_url.authority().map_or("", |authority| authority.as_str())
    }

    pub fn proxy_host(&self) -> Option<&str> {
        self.config.proxy_url.as_ref()?.host()
    }

    /// It blocks while a command makes the credentials, and must be called within the runtime.
    pub fn client(&self) -> anyhow::Result<kube::Client> {
        self.config.clone().try_into().context("the kubeconfig cannot be used")
    }

    fn from_kubeconfig(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let kubeconfig = match path {
            Some(path) => Kubeconfig::read_from(path)?,
            None => Kubeconfig::read()?,
        };
        let context = context.or(kubeconfig.current_context.as_deref()).context("it has no current-context")?;
        let config = config_of(&kubeconfig, context)?;
        let origin = Origin::Kubeconfig { path: path.map(Path::to_owned), context: context.to_owned() };
        let mut access = Self::new(origin, config)?;
        access.has_pipe |= match path {
            Some(path) => is_pipe(path),
            None => std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()).any(|it| is_pipe(&it)),
        };
        Ok(access)
    }

    fn from_service_account() -> anyhow::Result<Self> {
        Self::new(Origin::ServiceAccount, kube::Config::incluster()?)
    }

    fn new(origin: Origin, mut config: kube::Config) -> anyhow::Result<Self> {
        let user = &config.auth_info;
        let files = [&user.token_file, &user.client_certificate, &user.client_key];
        let has_pipe = files.into_iter().flatten().any(|path| is_pipe(path.as_ref()));
        read_token_file(&mut config.auth_info)?;
        if config.proxy_url.is_none() {
            config.proxy_url = proxy::from_environment(&config.cluster_url)?;
        }
        // Each caller knows whether its request can be repeated, and how long it may take.
        config.default_retry = false;
        config.read_timeout = None;
        config.write_timeout = None;
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        Ok(Self { origin, fingerprint: fingerprint(&config)?, config, has_pipe })
    }
}

fn is_pipe(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// kube can do this too, but not without applying its own reading of the proxy variables.
fn config_of(kubeconfig: &Kubeconfig, context_name: &str) -> anyhow::Result<kube::Config> {
    let context = kubeconfig.contexts.iter().find(|it| it.name == context_name).and_then(|it| it.context.as_ref());
    let context = context.with_context(|| format!("it has no context {context_name:?}"))?;
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
    let cluster = cluster.with_context(|| format!("it has no cluster {:?}", context.cluster))?;
    let user = kubeconfig.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());

    // This form has the CA's bytes, whether they were inline or in a file.
    let cluster = ExecAuthCluster::try_from(cluster)?;
    let server = cluster.server.as_deref().context("its cluster has no server")?;
    let mut config = kube::Config::new(server.parse().context("its server is not a URL")?);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name.clone();
    if let Some(pem) = &cluster.certificate_authority_data {
        let certificates = CertificateDer::pem_slice_iter(pem).map(|certificate| certificate.map(|der| der.to_vec()));
        config.root_cert = Some(certificates.collect::<Result<_, _>>().context("its certificate-authority")?);
    }
    if let Some(url) = cluster.proxy_url.as_deref().filter(|url| !url.is_empty()) {
        config.proxy_url = Some(proxy::parse(url).context("its proxy-url is not a URL")?);
    }
    config.auth_info = user.and_then(|user| user.auth_info.clone()).unwrap_or_default();
    if let Some(command) = &mut config.auth_info.exec
        && command.provide_cluster_info
    {
        command.cluster = Some(cluster);
    }
    Ok(config)
}

/// kube would send the file's newline too. As in client-go, the file wins over an inline token.
fn read_token_file(user: &mut AuthInfo) -> anyhow::Result<()> {
    let Some(path) = user.token_file.take() else { return Ok(()) };
    let text = match std::fs::read_to_string(&path) {
        Ok(text) => text,
        Err(_) if user.token.is_some() => return Ok(()),
        Err(error) => return Err(error).context(format!("tokenFile {path}")),
    };
    let token = text.trim();
    ensure!(!token.is_empty(), "tokenFile {path} is empty");
    ensure!(HeaderValue::from_str(token).is_ok(), "tokenFile {path} holds more than a token");
    user.token = Some(token.to_owned().into());
    Ok(())
}

fn fingerprint(config: &kube::Config) -> anyhow::Result<u64> {
    let mut hasher = DefaultHasher::new();
    config.root_cert.hash(&mut hasher);
    // A `Value` is hashed whatever the order of its keys, which varies.
    serde_json::to_value(&config.auth_info)?.hash(&mut hasher);
    for path in [&config.auth_info.client_certificate, &config.auth_info.client_key].into_iter().flatten() {
        if !is_pipe(path.as_ref()) {
            std::fs::read(path).ok().hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}
