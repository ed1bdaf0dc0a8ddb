//! Sends a request or a query, or runs a command, that a system's file declares, and reads the reply.

use std::sync::OnceLock;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::cluster::ServerNode;
use super::commands;
use super::config::plain_text;
use super::file::{Encoding, Exchange, Replies, ReplyShape, Text, request_line};
use super::http::{Response, from_base64, send};
use super::parsed_file::ParsedFile;
use super::templates::{Destination, Variables};
use crate::workload::{OpError, Reply, unsupported};

/// An error about a pointer quotes this much of the reply.
const QUOTED_CHARS: usize = 400;

/// A reply, together with the declaration that says how to read it.
pub(super) struct Answer<'a> {
    file: &'a ParsedFile,
    pub declared: &'a Exchange,
    /// What was sent, for messages. It leaves out the headers, which may hold secrets.
    pub request: String,
    pub response: Response,
    /// The body, parsed when a pointer first needs it.
    json: OnceLock<Value>,
}

pub(super) async fn perform<'a>(
    file: &'a ParsedFile,
    node: &ServerNode,
    declared: &'a Exchange,
    variables: &Variables,
) -> Reply<Answer<'a>> {
    let (request, response) = if let Some(line) = &declared.request {
        send_request(file, node, line, declared.body.as_ref(), variables).await?
    } else if let Some(command) = &declared.command {
        ("the command".to_owned(), run_command(file, node, command).await?)
    } else if let Some(query) = &declared.query {
        ("the query".to_owned(), send_query(file, node, query, variables).await?)
    } else {
        return unsupported();
    };
    Ok(Answer { file, declared, request, response, json: OnceLock::new() })
}

/// Returns the text of the request, and its reply.
async fn send_request(
    file: &ParsedFile,
    node: &ServerNode,
    line_template: &Text,
    body_template: Option<&Text>,
    variables: &Variables,
) -> Reply<(String, Response)> {
    let render = |template: &Text| {
        let rendered = file.render(template, Destination::Request, variables);
        rendered.map_err(|error| OpError::Refused(error.to_string()))
    };
    let line = render(line_template)?;
    let body = body_template.map(render).transpose()?.unwrap_or_default();
    let Some((method, path)) = request_line(&line) else {
        let place = file.place(line_template);
        return Err(OpError::Refused(format!("{place}: `{line}` is not a method and a path")));
    };
    let mut request = node.api.request(method, path).body(body.clone());
    for (name, value) in &file.keys.client.get_ref().headers {
        request = request.header(name, render(value)?);
    }
    Ok((format!("{line} {body}"), send(request).await?))
}

/// A command that succeeds counts as the status 200, with its output as the body.
async fn run_command(file: &ParsedFile, node: &ServerNode, command: &Text) -> Reply<Response> {
    let output = commands::run(file, node, command, None).await?;
    let status = if output.status == 0 { 200 } else { 500 };
    Ok(Response { status, headers: HeaderMap::new(), body: output.text() })
}

/// A query that is answered counts as the status 200.
async fn send_query(
    file: &ParsedFile,
    node: &ServerNode,
    query: &Text,
    variables: &Variables,
) -> Reply<Response> {
    let Some(Some(querier)) = node.querier.get() else { return unsupported() };
    let text = file.render(query, Destination::Request, variables);
    let body = querier.query(&text.map_err(|error| OpError::Refused(error.to_string()))?).await?;
    Ok(Response { status: 200, headers: HeaderMap::new(), body })
}

impl Answer<'_> {
    fn at(&self, pointer: &Text) -> Option<&Value> {
        let json = self.json.get_or_init(|| self.response.json().unwrap_or_default());
        json.pointer(pointer.get_ref()).filter(|value| !value.is_null())
    }

    pub fn is_among(&self, replies: &Replies) -> bool {
        let response = &self.response;
        replies.0.iter().any(|shape: &ReplyShape| {
            response.status == shape.status
                && shape.text.as_ref().is_none_or(|text| response.body.contains(text))
                && shape.header.as_ref().is_none_or(|name| response.headers.contains_key(name))
                && shape.has.as_ref().is_none_or(|pointer| self.at(pointer).is_some())
                && shape.lacks.as_ref().is_none_or(|pointer| self.at(pointer).is_none())
        })
    }

    /// Fails unless the reply is `ok`. Only a reply among `client.failed` is a certain failure.
    pub fn require_ok(&self) -> Reply<()> {
        if self.is_among(&self.file.keys.client.get_ref().failed) {
            return Err(OpError::Refused(self.response.summary()));
        }
        let ok = &self.declared.ok;
        let is_ok = if ok.is_empty() { self.response.is_success() } else { self.is_among(ok) };
        if is_ok { Ok(()) } else { Err(self.response.unreadable()) }
    }

    /// The error for a pointer that does not lead to a `what`, such as a "number".
    pub fn finds_no(&self, pointer: &Text, what: &str) -> OpError {
        let reply: String = self.response.body.trim().chars().take(QUOTED_CHARS).collect();
        OpError::Unknown(format!(
            "{}: the pointer `{}` finds no {what} in the reply {reply}",
            self.file.place(pointer),
            pointer.get_ref()
        ))
    }

    pub fn value(&self, pointer: &Text, what: &str) -> Reply<&Value> {
        self.at(pointer).ok_or_else(|| self.finds_no(pointer, what))
    }

    /// The number at a pointer, whether the reply writes it as a number or as a string.
    pub fn number(&self, pointer: &Text) -> Reply<u64> {
        let text = plain_text(self.value(pointer, "number")?);
        text.parse().map_err(|_| self.finds_no(pointer, "number"))
    }

    /// Undoes the encoding that the declaration's `decode` names.
    pub fn decode(&self, text: String) -> Option<String> {
        match self.declared.decode {
            Some(Encoding::Base64) => from_base64(&text),
            None => Some(text),
        }
    }
}
