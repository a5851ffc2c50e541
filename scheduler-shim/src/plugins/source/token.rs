//! Turning a login into what a registry accepts. `oci_client` cannot use an identity token, hides
//! a token service's refusal, and panics on a token that is not fit for a header.

use anyhow::{Context, Result, bail, ensure};
use http::header;
use http_auth::{ChallengeParser, ChallengeRef};
use oci_client::secrets::RegistryAuth;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, Url};
use serde::Deserialize;

use super::download::{CONNECT_TIMEOUT, collect};
use super::login::Login;

/// Where a registry sends its clients for a token.
struct TokenService {
    realm: Url,
    service: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    access_token: Option<String>,
    token: Option<String>,
}

/// `origin` is such as `https://registry.example.com`.
pub async fn authorize(origin: &str, repository: &str, login: Option<Login>) -> Result<RegistryAuth> {
    if let Some(Login::RegistryToken(token)) = login {
        return bearer(token);
    }
    let Some(service) = TokenService::of(origin).await? else {
        return Ok(match login {
            Some(Login::Password { user, password }) => RegistryAuth::Basic(user, password),
            _ => RegistryAuth::Anonymous,
        });
    };
    let host = service.realm.origin().ascii_serialization();
    ensure!(
        login.is_none() || origin.starts_with("http:") || service.realm.scheme() == "https",
        "the token service {host} has no TLS, so it gets no login"
    );
    let token = read_token(service.request(repository, login)?).await;
    bearer(token.with_context(|| format!("asking {host} for a token"))?)
}

fn bearer(token: String) -> Result<RegistryAuth> {
    ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "the token has characters that no token may have");
    Ok(RegistryAuth::Bearer(token))
}

fn client() -> ClientBuilder {
    Client::builder().connect_timeout(CONNECT_TIMEOUT).user_agent(concat!("berth/", env!("CARGO_PKG_VERSION")))
}

fn parameter(challenge: &ChallengeRef, name: &str) -> Option<String> {
    let (_, value) = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}

impl TokenService {
    /// A registry has no token service if it is open, or takes passwords itself.
    async fn of(origin: &str) -> Result<Option<Self>> {
        let response = client().build()?.get(format!("{origin}/v2/")).send().await?;
        let headers = response.headers().get_all(header::WWW_AUTHENTICATE);
        let texts = headers.iter().filter_map(|header| header.to_str().ok());
        let mut challenges = texts.flat_map(ChallengeParser::new).filter_map(Result::ok);
        let Some(challenge) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer")) else {
            return Ok(None);
        };
        let realm = parameter(&challenge, "realm").and_then(|realm| realm.parse().ok());
        let realm = realm.context("the registry asks for a token, but gives no URL for its token service")?;
        Ok(Some(Self { realm, service: parameter(&challenge, "service") }))
    }

    fn request(self, repository: &str, login: Option<Login>) -> Result<RequestBuilder> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("scope", &format!("repository:{repository}:pull"));
        if let Some(service) = &self.service {
            form.append_pair("service", service);
        }
        if let Some(Login::IdentityToken(token)) = &login {
            form.extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "berth")]);
            // A redirect would take the body, with the token, to any host.
            let request = client().redirect(Policy::none()).build()?.post(self.realm);
            return Ok(request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.finish()));
        }
        let mut url = self.realm;
        url.query_pairs_mut().extend_pairs(form_urlencoded::parse(form.finish().as_bytes()));
        let request = client().build()?.get(url);
        Ok(match login {
            Some(Login::Password { user, password }) => request.basic_auth(user, Some(password)),
            _ => request,
        })
    }
}

async fn read_token(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    if !response.status().is_success() {
        bail!("it answered {}", response.status());
    }
    let body = collect(response.bytes_stream()).await?;
    let reply: Reply = serde_json::from_slice(&body).ok().context("its reply is not JSON with a token")?;
    let mut tokens = reply.access_token.into_iter().chain(reply.token);
    tokens.find(|token| !token.is_empty()).context("its reply holds no token")
}
