//! Asking a web server again for a module that it has served.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;

use super::sources::Sources;
use crate::config::{GuestConfig, Source};

#[derive(Default)]
struct Site {
    module: Vec<u8>,
    etag: &'static str,
    /// Where `/latest` redirects to.
    latest: &'static str,
    /// As `PATH STATUS`, without the redirects.
    requests: Vec<String>,
}

impl Site {
    fn reply(&mut self, path: &str, if_none_match: Option<&str>) -> Vec<u8> {
        if path == "/latest" {
            return format!("HTTP/1.1 302 -\r\nLocation: {}\r\nConnection: close\r\n\r\n", self.latest).into();
        }
        let is_unchanged = if_none_match == Some(self.etag);
        let status = if is_unchanged { 304 } else { 200 };
        self.requests.push(format!("{path} {status}"));
        let head = format!("HTTP/1.1 {status} -\r\nETag: {}\r\nConnection: close\r\n\r\n", self.etag);
        if is_unchanged { head.into() } else { [head.as_bytes(), &self.module].concat() }
    }
}

fn serve(site: Arc<Mutex<Site>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/latest", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let if_none_match = head.iter().find_map(|line| line.strip_prefix("if-none-match: "));
            let reply = site.lock().reply(path, if_none_match);
            stream.write_all(&reply).unwrap();
        }
    });
    url
}

fn module(number: u8) -> Vec<u8> {
    let filter = format!(r#"(func (export "filter") (result i32) i32.const {number})"#);
    wat::parse_str(format!(r#"(module (memory (export "memory") 1) {filter})"#)).unwrap()
}

struct Fixture {
    site: Arc<Mutex<Site>>,
    sources: Sources,
    config: GuestConfig,
}

impl Fixture {
    fn new() -> Self {
        // Another test may have installed it.
        let _ = crate::crypto::provider().install_default();
        let site = Site { module: module(1), etag: "\"a\"", latest: "/one", requests: Vec::new() };
        let site = Arc::new(Mutex::new(site));
        let config = GuestConfig::new(Source::Http(serve(site.clone())));
        Self { site, config, sources: Sources::new(None) }
    }

    /// Checks that the module is what the site now serves, and gives the requests that it took.
    fn read(&mut self) -> Vec<String> {
        let found = self.sources.read(&self.config).unwrap();
        let mut site = self.site.lock();
        assert_eq!(found, site.module);
        std::mem::take(&mut site.requests)
    }

    fn load(&mut self) -> Vec<String> {
        let requests = self.read();
        self.sources.commit();
        requests
    }
}

#[test]
fn a_web_server_is_asked_with_the_etag_of_the_same_resource() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.load(), ["/one 200"]);
    assert_eq!(fixture.load(), ["/one 304"]);

    fixture.site.lock().module = module(2);
    fixture.site.lock().etag = "\"b\"";
    assert_eq!(fixture.load(), ["/one 200"]);

    // Two files may have the same ETag.
    fixture.site.lock().module = module(3);
    fixture.site.lock().latest = "/two";
    assert_eq!(fixture.load(), ["/two 304", "/two 200"]);

    fixture.config.sha256 = Some(berth_module::digest(&module(3)));
    assert!(fixture.load().is_empty());
}

#[test]
fn a_module_is_downloaded_once_however_often_its_config_is_refused() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.read(), ["/one 200"]);
    assert!(fixture.read().is_empty(), "a second profile has the same plugin");
    fixture.sources.abandon();
    assert_eq!(fixture.read(), ["/one 304"]);
}
