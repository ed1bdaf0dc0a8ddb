//! Headless Chromium, driven through ChromeDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use crate::common::{BROWSER_FLAGS, WorkDir, list};

pub struct Browser {
    driver: Child,
    url: String,
    http: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Browser {
    pub fn new(workdir: &WorkDir, scripts: bool) -> Browser {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .env("TMPDIR", workdir.path(""))
            .stdout(Stdio::piped())
            .spawn()
            .expect("run scripts/setup --tests");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| {
                Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
            })
            .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser =
            Browser { driver, url: format!("http://127.0.0.1:{port}/session"), http, runtime };
        let mut flags: Vec<&str> =
            BROWSER_FLAGS.split_whitespace().chain(["--window-size=1280,900"]).collect();
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        flags.extend((!scripts).then_some("--blink-settings=scriptEnabled=false"));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, method: Method, path: &str, body: Value) -> reqwest::Result<String> {
        let request =
            self.http.request(method, format!("{}{path}", self.url)).body(body.to_string());
        self.runtime.block_on(async { request.send().await?.text().await })
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let value = serde_json::from_str::<Value>(&self.send(Method::POST, path, body).unwrap())
            .unwrap()["value"]
            .take();
        assert!(value["error"].is_null(), "{path}: {value}");
        value
    }

    pub fn open(&self, workdir: &WorkDir, page: &str) {
        self.post("/url", json!({"url": format!("file://{}", workdir.path(page).display())}));
    }

    /// `all(selector)` gives the elements that are shown.
    pub fn ask(&self, expression: &str) -> Value {
        let all = "const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());";
        self.post(
            "/execute/sync",
            json!({"script": format!("{all} return {expression}"), "args": []}),
        )
    }

    pub fn text(&self, selector: &str) -> String {
        self.ask(&format!("all({selector:?}).map((e) => e.innerText).join('\\n')"))
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn element(&self, selector: &str) -> Value {
        self.post("/element", json!({"using": "css selector", "value": selector}))
    }

    fn on(&self, selector: &str, action: &str, body: Value) {
        let element = self.element(selector);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), body);
    }

    pub fn click(&self, selector: &str) {
        self.on(selector, "click", json!({}));
    }

    pub fn press(&self, selector: &str, keys: &str) {
        self.on(selector, "value", json!({"text": keys}));
    }

    pub fn drag(&self, selector: &str, pixels: i32) {
        let moves = json!([
            {"type": "pointerMove", "origin": self.element(selector), "x": 0, "y": 0}, {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": "pointer", "x": pixels, "y": 0}, {"type": "pointerUp", "button": 0},
        ]);
        self.post(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]}),
        );
    }

    /// Nothing was written to the console, and nothing but the pages themselves was asked for.
    #[track_caller]
    pub fn was_quiet(&self) {
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]));
        let events = self.post("/se/log", json!({"type": "performance"}));
        let events = list(&events).iter().map(|entry| serde_json::from_str::<Value>(entry["message"].as_str().unwrap()).unwrap()["message"].take());
        let requests = events.filter(|event| {
            event["method"] == "Network.requestWillBeSent"
                && event["params"]["documentURL"].to_string().contains("file://")
        });
        let urls: Vec<String> = requests
            .map(|event| event["params"]["request"]["url"].as_str().unwrap().to_owned())
            .collect();
        assert!(
            !urls.is_empty()
                && urls.iter().all(|url| url.starts_with("data:")
                    || (url.starts_with("file://") && url.ends_with(".html"))),
            "{urls:?}"
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = (self.send(Method::DELETE, "", json!({})), self.driver.kill(), self.driver.wait());
    }
}
