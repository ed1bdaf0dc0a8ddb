//! The templates of a system's file: what each may use, and rendering them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::json;

use super::file::{Exchange, File, Text};
use super::vet::Flaw;
use crate::nemesis::validate::Problem;
use crate::remote::quote;
use crate::systems::http::base64;
use crate::systems::{Cluster, Config, PROGRAM, Placement};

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

/// The line of `source` on which a template has its line `line`.
fn line_of(source: &str, text: &Text, line: usize) -> Range<usize> {
    let mut lines =
        source[text.span()].split_inclusive('\n').scan(text.span().start, |at, line| {
            *at += line.len();
            Some(*at - line.len()..*at - line.len() + line.trim_end().len())
        });
    let opens_alone =
        source[text.span()].lines().next().is_some_and(|first| ["'''", "\"\"\""].contains(&first));
    lines.nth(line.saturating_sub(1) + usize::from(opens_alone)).unwrap_or(text.span())
}

fn flaw(source: &str, text: &Text, error: &Error) -> Flaw {
    let marked = error
        .range()
        .and_then(|range| text.get_ref().get(range))
        .map(|part| format!(" at `{part}`"));
    let detail = error.detail().map(|detail| format!(": {detail}"));
    let said = format!(
        "this template has a mistake{}: {}{}",
        marked.unwrap_or_default(),
        error.kind(),
        detail.unwrap_or_default()
    );
    Flaw(line_of(source, text, error.line().unwrap_or(1)), Problem::Invalid(said))
}

impl Templates {
    pub fn compile(file: &File, source: &str) -> Result<Templates, Flaw> {
        let mut templates = Environment::new();
        templates.set_debug(true);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("base64", |value: Value| base64(value));
        templates.add_filter("json", |value: Value| json!(value).to_string());
        templates.add_filter(
            "host",
            |host: String| if host.contains(':') { format!("[{host}]") } else { host },
        );
        templates.set_formatter(|out, state, value| {
            if value.is_undefined() {
                return Err(ErrorKind::UndefinedError.into());
            }
            // As TOML and JSON spell them.
            let text = if value.kind() == minijinja::value::ValueKind::Bool {
                value.is_true().to_string()
            } else {
                value.to_string()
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
    pub fn vet(&self, file: &File, source: &str, config: &Config) -> Result<(), Flaw> {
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
                    let line =
                        text.get_ref().lines().position(|line| line.contains(&wrong)).unwrap_or(0);
                    return Err(Flaw(
                        line_of(source, text, line + 1),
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
