//! Headless Chromium, driven through ChromeDriver, behind calls that block.
#![allow(dead_code, reason = "each test crate uses its own part")]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use fantoccini::actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::wd::{Capabilities, WebDriverCompatibleCommand};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use url::{ParseError, Url};

use crate::common::{BROWSER_FLAGS, WorkDir, list};

pub const DESKTOP: u32 = 1280;
pub const PHONE: u32 = 390;

/// Asserts that a page shows `texts` and fits the screen, on a desktop and on a phone.
#[track_caller]
pub fn shows_on_both_screens(workdir: &WorkDir, page: &str, texts: &[&str]) {
    let browser = Browser::new(workdir, true);
    for width in [DESKTOP, PHONE] {
        browser.set_screen_width(width);
        browser.open(workdir, page);
        let shown = browser.text("main");
        for text in texts {
            assert!(shown.contains(text), "no {text:?} in {page}:\n{shown}");
        }
        assert!(!shown.contains('`'), "a backtick in {page}:\n{shown}");
        let fits = browser.ask("document.documentElement.scrollWidth <= innerWidth");
        assert_eq!(fits, true, "{page} is wider than {width} pixels");
        browser.keep_screenshot(&format!("{page}-{width}"));
    }
    browser.was_quiet();
}

pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: ChromeDriver,
}

impl Browser {
    pub fn new(workdir: &WorkDir, runs_scripts: bool) -> Browser {
        let mut driver = ChromeDriver::start(workdir);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities(runs_scripts));
        let client = runtime.block_on(builder.connect(&driver.wait_for_url())).unwrap();
        Browser { client, runtime, _driver: driver }
    }

    pub fn open(&self, workdir: &WorkDir, page: &str) {
        self.go_to(&format!("file://{}", workdir.path(page).display()));
    }

    pub fn go_to(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// Evaluates JavaScript, in which `all(selector)` gives the elements that are shown.
    pub fn ask(&self, expression: &str) -> Value {
        let script = format!(
            "const all = (selector) =>
                 [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
             return {expression}"
        );
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap()
    }

    /// The text of the elements that are shown, with a line break between them.
    pub fn text(&self, selector: &str) -> String {
        let text = self.ask(&format!("all({selector:?}).map((e) => e.innerText).join('\\n')"));
        text.as_str().unwrap().to_owned()
    }

    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.element(selector).click()).unwrap();
    }

    pub fn press(&self, selector: &str, keys: &str) {
        self.runtime.block_on(self.element(selector).send_keys(keys)).unwrap();
    }

    /// Drags from the middle of an element to the right.
    pub fn drag(&self, selector: &str, pixels: i32) {
        let element = self.element(selector);
        let drag = MouseActions::new("mouse".to_owned())
            .then(PointerAction::MoveToElement { element, duration: None, x: 0.0, y: 0.0 })
            .then(PointerAction::Down { button: MOUSE_BUTTON_LEFT })
            .then(PointerAction::MoveBy { duration: None, x: pixels.into(), y: 0.0 })
            .then(PointerAction::Up { button: MOUSE_BUTTON_LEFT });
        self.runtime.block_on(self.client.perform_actions(drag)).unwrap();
    }

    /// Lays the page out for a screen that may be narrower than Chromium lets its window be.
    pub fn set_screen_width(&self, pixels: u32) {
        let screen =
            json!({"width": pixels, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        let body = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.issue(ChromeCommand { path: "goog/cdp/execute", body });
    }

    pub fn back(&self) {
        self.runtime.block_on(self.client.back()).unwrap();
    }

    /// Saves a picture for people to look at, if `KEELHAUL_SCREENSHOTS` names a folder.
    pub fn keep_screenshot(&self, name: &str) {
        if let Some(folder) = std::env::var_os("KEELHAUL_SCREENSHOTS") {
            let file = std::path::Path::new(&folder).join(name.replace('/', "-") + ".png");
            std::fs::write(file, self.runtime.block_on(self.client.screenshot()).unwrap()).unwrap();
        }
    }

    /// Asserts that nothing was written to the console, and that the pages requested nothing.
    #[track_caller]
    pub fn was_quiet(&self) {
        assert_eq!(self.log("browser"), json!([]));
        let urls: Vec<String> =
            list(&self.log("performance")).iter().filter_map(url_requested_by_a_page).collect();
        let is_the_page_itself = |url: &String| {
            url.starts_with("data:") || (url.starts_with("file://") && url.ends_with(".html"))
        };
        assert!(!urls.is_empty() && urls.iter().all(is_the_page_itself), "{urls:?}");
    }

    fn element(&self, selector: &str) -> Element {
        self.runtime.block_on(self.client.find(Locator::Css(selector))).unwrap()
    }

    fn log(&self, kind: &str) -> Value {
        self.issue(ChromeCommand { path: "se/log", body: json!({"type": kind}) })
    }

    fn issue(&self, command: ChromeCommand) -> Value {
        self.runtime.block_on(self.client.issue_cmd(command)).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium would outlive its driver, unless the session ends first.
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

fn capabilities(runs_scripts: bool) -> Capabilities {
    let mut flags: Vec<&str> = BROWSER_FLAGS.split_whitespace().collect();
    flags.push("--window-size=1280,900");
    flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    flags.extend((!runs_scripts).then_some("--blink-settings=scriptEnabled=false"));
    Capabilities::from_iter([
        ("goog:chromeOptions".to_owned(), json!({"args": flags})),
        ("goog:loggingPrefs".to_owned(), json!({"browser": "ALL", "performance": "ALL"})),
    ])
}

/// The URL in an entry of the performance log, if that entry is a request by one of our pages.
fn url_requested_by_a_page(entry: &Value) -> Option<String> {
    let entry: Value = serde_json::from_str(entry["message"].as_str().unwrap()).unwrap();
    let event = &entry["message"];
    let is_request = event["method"] == "Network.requestWillBeSent";
    let is_from_a_page = event["params"]["documentURL"].to_string().contains("file://");
    let url = event["params"]["request"]["url"].as_str();
    (is_request && is_from_a_page).then(|| url.unwrap().to_owned())
}

/// The driver's process, which is killed when this is dropped.
struct ChromeDriver(Child);

impl ChromeDriver {
    fn start(workdir: &WorkDir) -> ChromeDriver {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", workdir.path("")).stdout(Stdio::piped());
        ChromeDriver(command.spawn().expect("run scripts/setup --tests"))
    }

    /// The driver prints its port once it listens.
    fn wait_for_url(&mut self) -> String {
        for line in BufReader::new(self.0.stdout.as_mut().unwrap()).lines() {
            if let Some((_, port)) = line.unwrap().split_once("successfully on port ") {
                return format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        }
        panic!("chromedriver ended without listening");
    }
}

impl Drop for ChromeDriver {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// One of the commands that ChromeDriver has beyond the WebDriver standard.
#[derive(Debug)]
struct ChromeCommand {
    path: &'static str,
    body: Value,
}

impl WebDriverCompatibleCommand for ChromeCommand {
    fn endpoint(&self, driver: &Url, session: Option<&str>) -> Result<Url, ParseError> {
        driver.join(&format!("session/{}/{}", session.unwrap(), self.path))
    }

    fn method_and_body(&self, _: &Url) -> (Method, Option<String>) {
        (Method::POST, Some(self.body.to_string()))
    }
}
