//! Sending a declared request or running a declared command, and reading the reply.

use std::sync::OnceLock;

use reqwest::Method;
use serde_json::Value;

use super::Described;
use super::file::{Encoding, Exchange, Replies, Shape, Text};
use super::templates::{Use, Variables};
use crate::systems::Node;
use crate::systems::http::{Response, from_base64, send};
use crate::workload::{OpError, Reply};

pub(super) fn request_line(line: &str) -> Option<(Method, &str)> {
    let (method, path) = line.trim().split_once(' ')?;
    let method =
        method.parse().ok().filter(|_| method.bytes().all(|byte| byte.is_ascii_uppercase()))?;
    Some((method, path.trim_start())).filter(|(_, path)| path.starts_with('/'))
}

pub(super) struct Answer {
    pub system: &'static Described,
    pub declared: &'static Exchange,
    /// What was asked, less the headers.
    pub asked: String,
    pub response: Response,
    json: OnceLock<Value>,
}

impl Described {
    /// A command that succeeds counts as the status 200, with its output as the body.
    pub(super) async fn exchange(
        &'static self,
        node: &Node,
        declared: &'static Exchange,
        variables: &Variables,
    ) -> Reply<Answer> {
        let render = |text: &Text| {
            self.render(text, Use::Request, variables)
                .map_err(|error| OpError::Refused(error.to_string()))
        };
        let answer = |asked, response| Answer {
            system: self,
            declared,
            asked,
            response,
            json: OnceLock::new(),
        };
        let Some(request) = &declared.request else {
            let command = declared.command.as_ref().unwrap_or(&self.file.commands.start);
            let output = self.run(node, command, node.api.timeout, None).await?;
            let status = if output.status == 0 { 200 } else { 500 };
            return Ok(answer(
                "the command".to_owned(),
                Response { status, headers: Default::default(), body: output.text() },
            ));
        };
        let (line, body) =
            (render(request)?, declared.body.as_ref().map(render).transpose()?.unwrap_or_default());
        let unsent = || {
            OpError::Refused(format!(
                "{}: `{line}` is not a method and a path",
                self.place(request)
            ))
        };
        let (method, path) = request_line(&line).ok_or_else(unsent)?;
        let mut request = node.api.request(method, path).body(body.clone());
        for (name, value) in &self.file.client.get_ref().headers {
            request = request.header(name, render(value)?);
        }
        Ok(answer(format!("{line} {body}"), send(request).await?))
    }
}

impl Answer {
    fn at(&self, pointer: &Text) -> Option<&Value> {
        let json = self.json.get_or_init(|| self.response.json().unwrap_or_default());
        json.pointer(pointer.get_ref()).filter(|value| !value.is_null())
    }

    pub fn is(&self, replies: &Replies) -> bool {
        let fits = |shape: &Shape| {
            self.response.status == shape.status
                && shape.text.as_ref().is_none_or(|text| self.response.body.contains(text))
                && shape.header.as_ref().is_none_or(|name| self.response.headers.contains_key(name))
                && shape.has.as_ref().is_none_or(|pointer| self.at(pointer).is_some())
                && shape.lacks.as_ref().is_none_or(|pointer| self.at(pointer).is_none())
        };
        replies.0.iter().any(fits)
    }

    /// Fails unless it is `ok`, and for certain only if it is one of those that `failed`.
    pub fn ok(&self) -> Reply<()> {
        let ok = &self.declared.ok;
        match () {
            () if self.is(&self.system.file.client.get_ref().failed) => {
                Err(OpError::Refused(self.response.summary()))
            }
            () if self.is(ok)
                || (ok.0.is_empty() && (200..300).contains(&self.response.status)) =>
            {
                Ok(())
            }
            () => Err(self.response.unreadable()),
        }
    }

    pub fn finds_no(&self, pointer: &Text, what: &str) -> OpError {
        let reply: String = self.response.body.trim().chars().take(400).collect();
        OpError::Unknown(format!(
            "{}: the pointer `{}` finds no {what} in the reply {reply}",
            self.system.place(pointer),
            pointer.get_ref()
        ))
    }

    pub fn value(&self, pointer: &Text, what: &str) -> Reply<&Value> {
        self.at(pointer).ok_or_else(|| self.finds_no(pointer, what))
    }

    /// Whether it is written as a number or as text.
    pub fn number(&self, pointer: &Text) -> Reply<u64> {
        text(self.value(pointer, "number")?).parse().map_err(|_| self.finds_no(pointer, "number"))
    }

    pub fn decoded(&self, text: String) -> Option<String> {
        match self.declared.decode {
            Some(Encoding::Base64) => from_base64(&text),
            None => Some(text),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
