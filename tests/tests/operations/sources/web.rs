//! `http://` and `https://`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use berth_tests::dist;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::user::{User, says};
use crate::sha256;

/// Answers every request with these bytes, over TLS with `user`'s certificate.
pub fn serve(user: Option<&User>, reply: Arc<Mutex<Vec<u8>>>) -> String {
    fn answer(mut stream: impl Read + Write, reply: &[u8]) -> std::io::Result<()> {
        BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).count();
        stream.write_all(reply).and_then(|()| stream.flush())
    }
    let tls = user.map(|user| {
        #[allow(deprecated, reason = "the provider that the scheduler uses")]
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let chain = vec![CertificateDer::from_pem_file(user.file("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(user.file("server.key")).unwrap();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
    });
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{}://{}/plugin.wasm", user.map_or("http", |_| "https"), listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let reply = reply.lock().unwrap().clone();
            let _ = match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                Some(tls) => answer(rustls::StreamOwned::new(tls, stream), &reply),
                None => answer(stream, &reply),
            };
        }
    });
    url
}

pub fn ok(body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

#[test]
fn a_download_is_pinned_limited_and_kept() {
    let (user, plugin) = (User::new(), fs::read(dist("plugins/node-number.wasm")).unwrap());
    for tls in [None, Some(&user)] {
        let reply = Arc::new(Mutex::new(ok(&plugin)));
        let url = serve(tls, reply.clone());
        says(user.load(&url, Some(&sha256(b"other")), "cache").unwrap_err(), "not the pinned one");
        user.load(&url, Some(&sha256(&plugin)), "cache").unwrap();

        // A module that is valid but does not start must not replace the kept copy.
        let broken = r#"(module (memory (export "memory") 1) (func $f unreachable) (start $f)
            (func (export "filter") (result i32) (i32.const 0)))"#;
        *reply.lock().unwrap() = ok(&wat::parse_str(broken).unwrap());
        says(user.load(&url, None, "cache").unwrap_err(), "trapped");

        let failures = [
            (Vec::new(), "error sending request"),
            (b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(), "404"),
            (ok(b"<html>Please sign in</html>"), "WebAssembly"),
            (b"HTTP/1.1 200 OK\r\nContent-Length: 67108865\r\n\r\n".into(), "limit of 64 MiB"),
            ([&b"HTTP/1.1 200 OK\r\n\r\n"[..], &vec![0; 65 << 20]].concat(), "limit of 64 MiB"),
        ];
        for (failure, error) in failures {
            *reply.lock().unwrap() = failure;
            says(user.load(&url, None, "empty").unwrap_err(), error);
            says(user.load(&url, None, "cache").unwrap(), "using the cached copy");
        }
        assert!(user.load(&url, Some(&sha256(b"other")), "cache").is_err());

        *reply.lock().unwrap() = Vec::new();
        let said = user.load(&(url.replace("://", "://me:secret@") + "?token=secret"), None, "empty").unwrap_err();
        assert!(said.contains(&url) && !said.contains("secret"), "{said}");
    }

    let good = Arc::new(Mutex::new(ok(&plugin)));
    says(user.load(&serve(Some(&User::new()), good.clone()), None, "empty").unwrap_err(), "certificate");
    let redirect = format!("HTTP/1.1 302 Found\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", serve(None, good));
    says(
        user.load(&serve(Some(&user), Arc::new(redirect.into_bytes().into())), None, "empty").unwrap_err(),
        "redirect",
    );
}
