//! Headless Firefox, driven over WebDriver on loopback.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::{Value, json, wait_for};

/// What the reader's system prefers.
#[derive(Clone, Copy)]
pub enum Theme {
    Dark = 0,
    Light = 1,
}

pub struct Browser {
    driver: Child,
    /// The address of the session, once there is one.
    url: String,
    _home: TempDir,
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

fn paths(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

impl Browser {
    pub fn start(theme: Theme) -> Self {
        // conda's `firefox` is a script, which geckodriver does not take for a browser.
        let binary = paths("PATH").iter().find_map(|folder| folder.join("FirefoxApp/firefox").canonicalize().ok());
        let binary = binary.expect("conda's Firefox is not on the PATH");
        // Nor does it look for GTK among conda's libraries.
        let libraries = [paths("LD_LIBRARY_PATH"), vec![binary.with_file_name("../../lib")]].concat();

        let home = TempDir::new().unwrap();
        let log = home.path().join("log");
        let mut command = Command::new("geckodriver");
        command.args(["--host=127.0.0.1", "--port=0", "--websocket-port=0"]).env("HOME", home.path());
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap());
        let driver = command.stdout(File::create(&log).unwrap()).spawn().unwrap();
        let mut this = Self { driver, url: String::new(), _home: home };
        this.url = wait_for("geckodriver to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            Some(format!("http://{}/session", log.split_once("Listening on ")?.1.split_once('\n')?.0))
        });
        let prefs = json!({"layout.css.prefers-color-scheme.content-override": theme as u8});
        let options = json!({"binary": binary, "args": ["-headless"], "prefs": prefs});
        let session = this.post("", &json!({"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}));
        this.url = format!("{}/{}", this.url, session["sessionId"].as_str().unwrap());
        this
    }

    #[track_caller]
    fn post(&self, path: &str, body: &Value) -> Value {
        let request = agent().post(format!("{}{path}", self.url)).content_type("application/json");
        let mut response = request.send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn open(&self, file: &Path) {
        self.post("/url", &json!({"url": format!("file://{}", file.display())}));
    }

    /// A property of each element that a CSS selector matches, or else its attribute of that name.
    pub fn read(&self, selector: &str, name: &str) -> Vec<String> {
        let script = "const [selector, name] = arguments;
            return [...document.querySelectorAll(selector)].map((it) => it.getAttribute(name) ?? it[name]);";
        serde_json::from_value(self.post("/execute/sync", &json!({"script": script, "args": [selector, name]})))
            .unwrap()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.read(selector, "innerText")
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({"script": format!("return {expression};"), "args": []}))
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.post("/window/rect", &json!({"width": width, "height": height}));
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}));
        let actions = Vec::from_iter(keys.chars().flat_map(stroke));
        self.post("/actions", &json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]}));
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: &Value) {
        let found = self.post("/element", &json!({"using": "css selector", "value": selector}));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{element}/{action}"), body);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    /// Replaces the field's text.
    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "clear", &json!({}));
        self.act(selector, "value", &json!({"text": text}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session is what closes Firefox.
        let _ = agent().delete(&self.url).call();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
