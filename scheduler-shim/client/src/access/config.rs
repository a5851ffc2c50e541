//! Finding the cluster and the credentials for it, at the start and again as they are rotated.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use http::{HeaderValue, header};
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::files::{KubeconfigFiles, is_pipe};
use super::proxy;

const USER_AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
enum Origin {
    /// The files and the context stay as they were at the start: `kubectl config use-context` must not move a
    /// running program to another cluster.
    Kubeconfig {
        files: KubeconfigFiles,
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
    /// Uses the kubeconfig that is `named`, or else `$KUBECONFIG`, or else `~/.kube/config`. The pod's service account
    /// may belong to another cluster, so it is used only if there is no kubeconfig, and never in place of a bad one.
    pub fn find(named: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        match KubeconfigFiles::find(named)? {
            Some(files) => Self::from_kubeconfig(&files, context),
            None if context.is_some() => bail!("--context needs a kubeconfig, and there is none"),
            None => Self::from_service_account().context(
                "no cluster found; pass --kubeconfig: there is no $KUBECONFIG, ~/.kube/config or service account",
            ),
        }
    }

    /// Reads the same files again.
    pub(crate) fn reread(&self) -> anyhow::Result<Self> {
        if self.has_pipe {
            return Ok(self.clone());
        }
        let new = match &self.origin {
            Origin::Kubeconfig { files, context } => Self::from_kubeconfig(files, Some(context))?,
            Origin::ServiceAccount => Self::from_service_account()?,
        };
        ensure!(new.config.cluster_url == self.config.cluster_url, "the server changes only at a restart");
        Ok(new)
    }

    pub(crate) fn differs_from(&self, other: &Self) -> bool {
        self.fingerprint != other.fingerprint
    }

    /// Whether a command makes the credentials, so that each new client may get new ones.
    pub(crate) fn runs_command(&self) -> bool {
        self.config.auth_info.exec.is_some()
    }

    /// The API server's host and port.
    pub fn host(&self) -> &str {
        self.config.cluster_url.authority().map_or("", |authority| authority.as_str())
    }

    /// That of the context, or of the service account.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    pub(crate) fn proxy_host(&self) -> Option<&str> {
        self.config.proxy_url.as_ref()?.host()
    }

    /// Call this within the runtime. The call blocks while a command makes the credentials.
    pub(crate) fn client(&self) -> anyhow::Result<kube::Client> {
        self.config.clone().try_into().context("the kubeconfig cannot be used")
    }

    fn from_kubeconfig(files: &KubeconfigFiles, context: Option<&str>) -> anyhow::Result<Self> {
        let kubeconfig = files.read()?;
        Self::from_merged(files, &kubeconfig, context).with_context(|| files.to_string())
    }

    fn from_merged(files: &KubeconfigFiles, kubeconfig: &Kubeconfig, context: Option<&str>) -> anyhow::Result<Self> {
        let context = context.or(kubeconfig.current_context.as_deref()).context("it has no current-context")?;
        let origin = Origin::Kubeconfig { files: files.clone(), context: context.to_owned() };
        let mut access = Self::new(origin, config_of(kubeconfig, context)?)?;
        access.has_pipe |= files.has_pipe();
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

/// kube can build a `Config` too, but not without applying its own reading of the proxy variables.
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
    if let Some(namespace) = context.namespace.clone().filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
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
