//! Filling the templates in pages/. Each page is one file that needs no network.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use sha2::{Digest, Sha256};

/// minijinja escapes what it puts into a template only if the template's name ends in `.html`.
const TEMPLATES: [(&str, &str); 11] = [
    ("base.html", include_str!("pages/base.html")),
    ("parts.html", include_str!("pages/parts.html")),
    ("chart.html", include_str!("pages/chart.html")),
    ("run.html", include_str!("pages/run.html")),
    ("timeline.html", include_str!("pages/timeline.html")),
    ("sweep.html", include_str!("pages/sweep.html")),
    ("hunt.html", include_str!("pages/hunt.html")),
    ("picture.html", include_str!("pages/picture.html")),
    ("index.html", include_str!("pages/index.html")),
    ("compare.html", include_str!("pages/compare.html")),
    ("compare_folders.html", include_str!("pages/compare_folders.html")),
];
const SCRIPT: &str = include_str!("pages/chart.js");
const STYLE: &str = include_str!("pages/style.css");

pub(super) fn render(page: &str, context: impl serde::Serialize) -> Result<String> {
    let mut environment = Environment::new();
    for (name, template) in TEMPLATES {
        environment.add_template(name, template)?;
    }
    // A page's security policy names this hash, so that no other script can run, whatever a key or
    // a log line holds.
    let script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    environment.add_global("script_hash", Value::from_safe_string(script_hash));
    environment.add_global("script", Value::from_safe_string(SCRIPT.to_owned()));
    environment.add_global("style", Value::from_safe_string(STYLE.to_owned()));
    Ok(environment.get_template(page)?.render(Value::from(Serde(context)))?)
}
