//! A token service, as Docker's token authentication specifies it, for the real registry to trust.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use berth_tests::{json, run};

use super::registry::{PASSWORD, REPOSITORY, Registry, auth};
use super::user::User;

/// A token with characters that a form must escape.
pub const IDENTITY_TOKEN: &str = "refresh+me/now=";
const SERVICE: &str = "test-registry";

pub struct TokenService {
    pub registry: Registry,
    /// The one token that it hands out.
    pub access_token: String,
}

impl TokenService {
    pub fn start(user: &User) -> Self {
        let access_token = sign_token(user);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = json!({"token": {
            "realm": format!("http://{}/token", listener.local_addr().unwrap()),
            "service": SERVICE,
            "issuer": "test",
            "rootcertbundle": user.file("signer.crt"),
        }});
        let registry = Registry::start(settings, format!("Bearer {access_token}"));
        let token = access_token.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                answer(stream, &token);
            }
        });
        Self { registry, access_token }
    }
}

/// Writes `signer.crt`, and gives a JSON web token that it vouches for.
fn sign_token(user: &User) -> String {
    let openssl = |args: &str| run(Command::new("openssl").current_dir(user.file("")).args(args.split(' ')));
    openssl("req -x509 -days 2 -nodes -newkey rsa:2048 -subj /CN=signer -keyout signer.key -out signer.crt");
    let pem = fs::read_to_string(user.file("signer.crt")).unwrap();
    let certificate: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    let header = json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]});
    let claims = json!({
        "iss": "test",
        "aud": SERVICE,
        "exp": jiff::Timestamp::now().as_second() + 3600,
        "access": [{"type": "repository", "name": REPOSITORY, "actions": ["pull", "push"]}],
    });
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    fs::write(user.file("signed"), &signed).unwrap();
    openssl("dgst -sha256 -sign signer.key -out signature signed");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(fs::read(user.file("signature")).unwrap()))
}

/// A password comes in a GET, and an identity token in the form of a POST.
fn answer(mut stream: TcpStream, token: &str) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let body = String::from_utf8(body).unwrap();

    let has_all =
        |form: &str, fields: &[&str]| fields.iter().all(|field| form.split(['&', ' ']).any(|it| it == *field));
    let request = ["service=test-registry", "scope=repository%3Ateam%2Fplugin%3Apull"];
    let refresh = ["grant_type=refresh_token", "refresh_token=refresh%2Bme%2Fnow%3D", "client_id=berth"];
    let has_password = header("authorization: Basic ") == Some(&auth(PASSWORD));
    let is_form = header("content-type: ") == Some("application/x-www-form-urlencoded");
    let (status, reply) = match head[0].strip_prefix("GET /token?") {
        Some(query) if has_password && has_all(query, &request) => (200, json!({"token": token})),
        None if is_form && has_all(&body, &request) && has_all(&body, &refresh) => {
            (200, json!({"access_token": token}))
        }
        _ => (401, json!({})),
    };
    write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{reply}").unwrap();
}
