//! Headless Chromium, driven by its DevTools protocol over a pipe, so that it listens on no port.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{clean_command, tool};

pub struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    last_id: u64,
    pub events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Returns once the page has loaded.
    pub fn open(file: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = clean_command("sh");
        // The protocol is on descriptors 3 and 4.
        command.args(["-c", r#"exec "$@" 3<&0 4>&1 >/dev/null </dev/null"#, "sh"]).arg(tool("chromium"));
        command.args(["--headless", "--remote-debugging-pipe", "--window-size=1360,900", "--disable-dev-shm-usage"]);
        command.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        command.arg(format!("--user-data-dir={}", profile.path().display())).env("HOME", profile.path());
        // Chromium refuses to start its sandbox as root.
        command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, last_id: 0, events: Vec::new(), _profile: profile };

        browser.call(
            "Browser.grantPermissions",
            json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] }),
        );
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for domain in ["Page", "Network", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.call("Page.setLifecycleEventsEnabled", json!({ "enabled": true }));
        let navigation =
            browser.call("Page.navigate", json!({ "url": url::Url::from_file_path(file).unwrap().as_str() }));
        let is_loaded =
            |event: &Value| event["params"]["name"] == "load" && event["params"]["loaderId"] == navigation["loaderId"];
        while !browser.events.iter().any(is_loaded) {
            let event = browser.receive();
            browser.events.push(event);
        }
        browser
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.as_str().into();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        serde_json::from_slice(message.strip_suffix(&[0]).expect("Chromium ended early")).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Evaluates JavaScript as if a person had set it off.
    pub fn eval(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true, "userGesture": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Asking it to close also ends its helper processes.
        self.session = None;
        if self.send("Browser.close", json!({})).is_err() {
            self.process.kill().ok();
        }
        std::io::copy(&mut self.replies, &mut std::io::sink()).ok();
        self.process.wait().ok();
    }
}
