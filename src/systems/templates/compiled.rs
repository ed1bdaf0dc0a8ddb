//! Compiling, rendering and trying out the templates of one file.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};

use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior, Value};

use super::error_lines::{line_of_variable, template_error};
use super::filters::{self, SHELL_ENDING};
use super::listing::{Scope, TemplateUse, all_templates};
use super::variables::{Destination, Variables, describe_node, node_variables};
use crate::config_error::Problem;
use crate::ids::NodeId;
use crate::systems::cluster::{Placement, ServerCluster};
use crate::systems::config::Config;
use crate::systems::file::{FileError, SystemFile, Text};

/// What one rendering may spend. A unit pays for one step of the template, or for 64 bytes.
const FUEL: u64 = 200_000;

pub(crate) struct Templates(Environment<'static>);

/// A template is named for the byte at which it starts in the file.
fn template_name(text: &Text, destination: Destination) -> String {
    let ending = if destination == Destination::Shell { SHELL_ENDING } else { "" };
    format!("{}{ending}", text.span().start)
}

impl Templates {
    /// `source` is the text of the whole file.
    pub fn compile(file: &SystemFile, source: &str) -> Result<Templates, FileError> {
        let mut environment = Environment::new();
        environment.set_debug(true);
        environment.set_fuel(Some(FUEL));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        filters::install(&mut environment);
        for TemplateUse { text, destination, .. } in all_templates(file) {
            environment
                .add_template_owned(template_name(text, destination), text.get_ref().clone())
                .map_err(|error| template_error(source, text, &error))?;
        }
        Ok(Templates(environment))
    }

    pub fn render(
        &self,
        text: &Text,
        destination: Destination,
        variables: &Variables,
    ) -> Result<String, Error> {
        let template = self.0.get_template(&template_name(text, destination))?;
        template.render(Value::from(variables.clone()))
    }

    /// Whether the template of a request uses a variable.
    pub fn request_uses(&self, text: &Text, variable: &str) -> bool {
        let template = self.0.get_template(&template_name(text, Destination::Request));
        template.is_ok_and(|template| template.undeclared_variables(false).contains(variable))
    }

    /// Renders every template for a made-up cluster, to find mistakes before anything starts.
    /// `config` is the scenario's.
    pub fn validate(
        &self,
        file: &SystemFile,
        source: &str,
        config: &Config,
    ) -> Result<(), FileError> {
        let cluster = sample_cluster(file, config);
        for template in all_templates(file) {
            // Templates often treat the first node differently from the others.
            for node in cluster.nodes.keys().take(2) {
                let variables = sample_variables(file, &cluster, node, &template);
                self.require_known_variables(source, &template, &variables)?;
                let rendered = self
                    .render(template.text, template.destination, &variables)
                    .map_err(|error| template_error(source, template.text, &error))?;
                require_table_if_config_file(file, template.text, &rendered)?;
            }
        }
        Ok(())
    }

    /// This also finds a wrong variable in a branch that the made-up cluster does not take.
    fn require_known_variables(
        &self,
        source: &str,
        template: &TemplateUse,
        variables: &Variables,
    ) -> Result<(), FileError> {
        let compiled = self.0.get_template(&template_name(template.text, template.destination));
        let used = compiled.map(|compiled| compiled.undeclared_variables(true)).unwrap_or_default();
        let known = serde_json::json!(variables);
        for path in BTreeSet::from_iter(used) {
            let is_function = self.0.globals().any(|(name, _)| name == path);
            if !is_function && let Some((wrong, valid)) = first_missing(&known, &path) {
                let span = line_of_variable(source, template.text, &wrong);
                return Err(FileError {
                    span,
                    problem: Problem::Unknown("variable", wrong, valid),
                });
            }
        }
        Ok(())
    }
}

fn require_table_if_config_file(
    file: &SystemFile,
    template: &Text,
    rendered: &str,
) -> Result<(), FileError> {
    let config_file = file.config_file.as_ref().and_then(|name| file.files.get(name.get_ref()));
    if config_file.is_none_or(|config_file| config_file.span() != template.span()) {
        return Ok(());
    }
    serde_json::from_str::<Config>(rendered).map(drop).map_err(|error| {
        let why = format!("the `config_file` must be a JSON object, and is not: {error}");
        FileError::invalid(template, &why)
    })
}

fn sample_cluster(file: &SystemFile, config: &Config) -> ServerCluster {
    let address = Ipv4Addr::LOCALHOST.into();
    let node = Placement {
        uploads: vec![String::new(); file.upload.len()],
        base: file.on.as_ref().map(|_| SocketAddr::new(address, 1)),
        ..Placement::at("n", address)
    };
    let nodes = vec![node; 3].into();
    ServerCluster { nodes, config: config.clone(), ..ServerCluster::default() }
}

fn sample_variables(
    file: &SystemFile,
    cluster: &ServerCluster,
    node: NodeId,
    template: &TemplateUse,
) -> Variables {
    let (Scope::Node(names) | Scope::Only(names)) = template.scope;
    let mut variables = match template.scope {
        Scope::Node(_) => node_variables(file, cluster, node, template.destination),
        Scope::Only(_) => Variables::new(),
    };
    let store = file.stores.first();
    let mode = store.and_then(|store| store.reads.get_ref().first());
    for &name in names {
        let value = match (template.scope, name) {
            (Scope::Only(_), "version") => Value::from("1.2.3"),
            (Scope::Only(_), "arch") => Value::from("amd64"),
            (_, "member") => describe_node(cluster, NodeId::from(2)),
            (_, "store") => Value::from(store.map_or("kv", |store| store.name.get_ref())),
            (_, "mode") => Value::from(mode.map_or("default", |mode| mode.name.get_ref())),
            (_, "key" | "prefix" | "program") => Value::from("k"),
            (_, "isolation") => Value::from("serializable"),
            (_, "level") => Value::from("SERIALIZABLE"),
            (_, "own") => Value::from(node.index() == 0),
            _number => Value::from(node.index()),
        };
        variables.insert(name, value);
    }
    variables
}

/// Follows a path with dots into `known`. Gives the path up to its first part that is missing,
/// and the paths that exist in that part's place.
fn first_missing(mut known: &serde_json::Value, path: &str) -> Option<(String, Vec<String>)> {
    let mut above = String::new();
    for part in path.split('.') {
        let table = known.as_object()?;
        let Some(inner) = table.get(part) else {
            let valid = table.keys().map(|key| format!("{above}{key}")).collect();
            return Some((format!("{above}{part}"), valid));
        };
        known = inner;
        above += &format!("{part}.");
    }
    None
}
