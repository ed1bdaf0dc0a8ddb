//! Running the real binary and reading what it wrote.
#![allow(dead_code, reason = "each test crate uses its own part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub const KEELHAUL: &str = env!("CARGO_BIN_EXE_keelhaul");

pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> CommandOutput {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        CommandOutput {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> CommandOutput {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> CommandOutput {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stderr,
            self.stdout
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// An empty working folder, outside the checkout.
pub struct WorkDir(tempfile::TempDir);

impl WorkDir {
    pub fn new() -> WorkDir {
        WorkDir(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The binary, given words that hold no spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(KEELHAUL);
        command
            .args(words.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("KEELHAUL_HOSTS");
        command
    }

    pub fn run(&self, words: &str) -> CommandOutput {
        self.command(words).output().unwrap().into()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(String) -> String) {
        self.write(name, change(self.read(name)));
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn copy_fixture(&self, fixture: &str, name: &str) {
        assert!(
            Command::new("cp")
                .arg("-r")
                .arg(fixtures().join(fixture))
                .arg(self.path(name))
                .status()
                .unwrap()
                .success()
        );
    }

    /// A page's DOM, as a real browser built it.
    pub fn browse(&self, page: &str) -> String {
        let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        browser
            .args(BROWSER_FLAGS.split_whitespace())
            .arg("--dump-dom")
            .arg(format!("--user-data-dir={}", self.path("browser").display()));
        browser.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let output = browser
            .arg(format!("file://{}", self.path(page).display()))
            .output()
            .expect("run scripts/setup --tests");
        CommandOutput::from(output).exits(0).stdout
    }
}

/// Where scripts/setup puts things.
pub fn cache() -> PathBuf {
    let set = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let usual = || {
        set("XDG_CACHE_HOME")
            .unwrap_or_else(|| set("HOME").unwrap().join(".cache"))
            .join("keelhaul")
    };
    set("KEELHAUL_CACHE").unwrap_or_else(usual)
}

pub const BROWSER_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

pub fn list(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}
