//! The templates of a system's file: what each may use, and rendering them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::json;

use super::file::{Exchange, File, Text};
use super::template_errors::{flaw, line_of_variable};
use super::validate::Flaw;
use crate::config_error::Problem;
use crate::host::quote;
use crate::systems::http::base64;
use crate::systems::{Cluster, Config, PROGRAM, Placement};

/// What one rendering may spend. A unit pays for one step of the template, or for 64 bytes.
const FUEL: u64 = 200_000;
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_VALUE_DEPTH: usize = 100;
/// What each item of a list or table counts towards that size, beside its text.
const BYTES_PER_ITEM: usize = 8;

pub(super) type Variables = BTreeMap<&'static str, Value>;

/// Where a template's text goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Written before there are any secrets.
    File,
    /// Every value becomes one word, and secrets stay out of the text.
    Shell,
    Request,
}

pub(super) struct Templates(Environment<'static>);

/// Each template, with the variables that it has beside the usual ones.
fn all(file: &File) -> Vec<(&Text, Use, &'static [&'static str])> {
    let (commands, client) = (&file.commands, file.client.get_ref());
    let mut all: Vec<(&Text, Use, &[&str])> =
        file.files.values().map(|text| (text, Use::File, &[][..])).collect();
    let optional =
        [&commands.prepare, &commands.initialise, &commands.after_start, &commands.version];
    all.extend(
        optional
            .into_iter()
            .flatten()
            .chain([&commands.start])
            .map(|text| (text, Use::Shell, &[][..])),
    );
    if let Some(membership) = &file.membership {
        let texts = [&membership.is_member, &membership.remove].into_iter().chain(&membership.add);
        all.extend(texts.map(|text| (text, Use::Shell, &["member"][..])));
    }
    all.extend(client.headers.values().map(|text| (text, Use::Request, &[][..])));
    let operations = client.operations().map(|(name, declared, _)| (name, declared));
    for (name, declared) in
        operations.into_iter().chain([("", file.ready.as_ref()), ("", file.role.as_ref())])
    {
        let Some(Exchange { request, body, command, .. }) = declared.map(toml::Spanned::get_ref)
        else {
            continue;
        };
        let more: &[&str] = match name {
            "read" | "delete" => &["key"],
            "write" => &["key", "value"],
            "cas" => &["key", "value", "old", "version"],
            "list" => &["prefix", "own"],
            _ => &[],
        };
        all.extend(request.iter().chain(body).map(|text| (text, Use::Request, more)));
        all.extend(command.iter().map(|text| (text, Use::Shell, more)));
    }
    all
}

fn name(text: &Text, to: Use) -> String {
    format!("{}{}", text.span().start, if to == Use::Shell { ".sh" } else { "" })
}

/// Refuses a value that is too large or too deep to print. Fuel does not cover this: a list that
/// holds another twice, sixty times over, costs little to make and has no end in print.
fn printable(value: &Value) -> Result<&Value, Error> {
    let refuse = |why| Err(Error::new(ErrorKind::InvalidOperation, why));
    let mut size = 0;
    let mut pending = vec![(value.clone(), 0)];
    while let Some((part, depth)) = pending.pop() {
        if depth > MAX_VALUE_DEPTH {
            return refuse("the value is nested too deeply");
        }
        size += part.as_str().map_or(0, str::len);
        if part.as_object().is_some() {
            for item in part.try_iter().into_iter().flatten().take(MAX_VALUE_BYTES) {
                if part.kind() == ValueKind::Map {
                    pending.push((part.get_item(&item)?, depth + 1));
                }
                pending.push((item, depth + 1));
                size += BYTES_PER_ITEM;
            }
        }
        if size > MAX_VALUE_BYTES {
            return refuse("the value is larger than 1 MiB");
        }
    }
    Ok(value)
}

fn to_text(value: &Value) -> Result<String, Error> {
    printable(value).map(Value::to_string)
}

fn to_json(value: &Value) -> Result<String, Error> {
    serde_json::to_string(printable(value)?)
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

/// Brackets an IPv6 address.
fn to_host(value: &Value) -> Result<String, Error> {
    let host = to_text(value)?;
    Ok(if host.contains(':') { format!("[{host}]") } else { host })
}

impl Templates {
    pub fn compile(file: &File, source: &str) -> Result<Templates, Flaw> {
        let mut templates = Environment::new();
        templates.set_debug(true);
        templates.set_fuel(Some(FUEL));
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("base64", |value: Value| to_text(&value).map(base64));
        templates.add_filter("json", |value: Value| to_json(&value));
        templates.add_filter("host", |value: Value| to_host(&value));
        templates.set_formatter(|out, state, value| {
            if value.is_undefined() {
                return Err(ErrorKind::UndefinedError.into());
            }
            // As TOML and JSON spell them.
            let text = if value.kind() == ValueKind::Bool {
                value.is_true().to_string()
            } else {
                to_text(value)?
            };
            let is_word = state.name().ends_with(".sh") && !value.is_safe();
            Ok(out.write_str(&if is_word { quote(&text) } else { text })?)
        });
        for (text, to, _) in all(file) {
            templates
                .add_template_owned(name(text, to), text.get_ref().clone())
                .map_err(|error| flaw(source, text, &error))?;
        }
        Ok(Templates(templates))
    }

    pub fn render(&self, text: &Text, to: Use, variables: &Variables) -> Result<String, Error> {
        self.0.get_template(&name(text, to))?.render(Value::from(variables.clone()))
    }

    /// Whether the template of a request uses a variable.
    pub fn uses(&self, text: &Text, variable: &str) -> bool {
        let template = self.0.get_template(&name(text, Use::Request));
        template.is_ok_and(|template| template.undeclared_variables(false).contains(variable))
    }

    /// Looks up every variable, and renders every template for a cluster that is made up.
    pub fn validate(&self, file: &File, source: &str, config: &Config) -> Result<(), Flaw> {
        let address = IpAddr::from(Ipv4Addr::LOCALHOST);
        let base = file.on.as_ref().map(|_| (address, 1).into());
        let uploads = vec![String::new(); file.upload.len()];
        let node = Placement {
            name: "n".to_owned(),
            api: address,
            peer: address,
            folder: String::new(),
            uploads,
            base,
        };
        let cluster =
            Cluster { nodes: vec![node; 3], config: config.clone(), ..Cluster::default() };
        for ((text, to, more), place) in
            all(file).into_iter().flat_map(|template| [(template, 0), (template, 1)])
        {
            let mut variables = variables(file, &cluster, place, to);
            let sample = |name: &str| match name {
                "member" => node_variable(&cluster, 2),
                "key" | "prefix" => Value::from("k"),
                "own" => Value::from(place == 0),
                _ => Value::from(place),
            };
            variables.extend(more.iter().map(|&name| (name, sample(name))));
            let used = self
                .0
                .get_template(&name(text, to))
                .map(|template| template.undeclared_variables(true));
            let known = json!(variables);
            for path in std::collections::BTreeSet::from_iter(used.unwrap_or_default()) {
                let is_function = self.0.globals().any(|(name, _)| name == path);
                if let Some((wrong, valid)) = missing(&known, &path).filter(|_| !is_function) {
                    return Err(Flaw(
                        line_of_variable(source, text, &wrong),
                        Problem::Unknown("variable", wrong, valid),
                    ));
                }
            }
            self.render(text, to, &variables).map_err(|error| flaw(source, text, &error))?;
        }
        Ok(())
    }
}

/// The first part of a dotted path that is not there, and the paths that are.
fn missing(mut known: &serde_json::Value, path: &str) -> Option<(String, Vec<String>)> {
    let mut above = String::new();
    for part in path.split('.') {
        let table = known.as_object()?;
        match table.get(part) {
            Some(inner) => known = inner,
            None => {
                return Some((
                    format!("{above}{part}"),
                    table.keys().map(|key| format!("{above}{key}")).collect(),
                ));
            }
        }
        above += &format!("{part}.");
    }
    None
}

pub(super) fn node_variable(cluster: &Cluster, place: usize) -> Value {
    let Placement { name, api, peer, folder, .. } = &cluster.nodes[place];
    Value::from(Serde(
        json!({"name": name, "number": place + 1, "api": api, "peer": peer, "folder": folder, "data": format!("{folder}/data")}),
    ))
}

/// The file's `config`, under the scenario's.
pub(super) fn config(file: &File, cluster: &Cluster) -> serde_json::Value {
    crate::systems::hashicorp::merged(file.config.clone().into(), &cluster.config)
}

pub(super) fn variables(file: &File, cluster: &Cluster, place: usize, to: Use) -> Variables {
    let own = &cluster.nodes[place];
    let nodes = |with_own: bool| {
        let places = (0..cluster.nodes.len()).filter(|&other| with_own || other != place);
        Value::from(places.map(|other| node_variable(cluster, other)).collect::<Vec<_>>())
    };
    let upload = |(nth, (name, path)): (usize, (&String, &String))| match (nth, to) {
        (0, Use::Shell) => (
            name.clone(),
            Value::from_safe_string(format!(
                "\"$(cat {})\"",
                quote(&format!("{}/{PROGRAM}", own.folder))
            )),
        ),
        _ => (name.clone(), Value::from(path.clone())),
    };
    let secret = |name: &Text| {
        let name = name.get_ref();
        let value = match to {
            Use::Shell => Value::from_safe_string(format!("\"${{secret_{name}-}}\"")),
            _ => Value::from(
                cluster
                    .secrets
                    .get()
                    .and_then(|secrets| secrets.get(name))
                    .cloned()
                    .unwrap_or_default(),
            ),
        };
        (name.clone(), value)
    };
    let mut variables = Variables::from([
        ("node", node_variable(cluster, place)),
        ("nodes", nodes(true)),
        ("peers", nodes(false)),
        ("cluster", Value::from(cluster.id.clone())),
        ("config", Value::from(Serde(config(file, cluster)))),
        (
            "upload",
            Value::from(
                file.upload
                    .keys()
                    .zip(&own.uploads)
                    .enumerate()
                    .map(upload)
                    .collect::<BTreeMap<_, _>>(),
            ),
        ),
    ]);
    variables.extend(own.base.map(|base| ("base", Value::from(base.to_string()))));
    if to != Use::File {
        variables.insert(
            "secrets",
            Value::from(file.secrets.iter().map(secret).collect::<BTreeMap<_, _>>()),
        );
    }
    variables
}
