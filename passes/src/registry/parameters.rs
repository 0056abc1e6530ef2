//! The parameters of a pass, `name<key=value;flag>`, checked against what the pass declares.

use crate::registry::grammar::{PipelineError, Word};

/// The declaration of a pass that takes whatever stands between its brackets, unparsed.
pub(crate) const ANY_TEXT: &str = "...";
/// The same for a pass that takes a list, each item of which is a step of its own.
pub(crate) const ANY_LIST: &str = "...,...";

/// What one parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Flag,
    Number,
    Text,
}

fn declared(declaration: &str) -> impl Iterator<Item = (&str, Kind)> {
    declaration
        .split(';')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(|item| match item.split_once('=') {
            None => (item, Kind::Flag),
            Some((key, "N")) => (key, Kind::Number),
            Some((key, _)) => (key, Kind::Text),
        })
}

/// The parameters that a pipeline gives one pass. A flag that is on has an empty value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters(Vec<(String, Kind, Option<String>)>);

impl Parameters {
    pub(crate) fn parse(
        pass: &str,
        declaration: &str,
        given: Option<Word>,
    ) -> Result<Self, PipelineError> {
        let mut parameters = Self(
            declared(declaration)
                .map(|(key, kind)| (key.to_owned(), kind, None))
                .collect(),
        );
        let Some(given) = given.filter(|_| ![ANY_TEXT, ANY_LIST].contains(&declaration)) else {
            return Ok(parameters);
        };
        let mut start = 0;
        for piece in given.text.split(';') {
            let item = given.trimmed(start..start + piece.len());
            start += piece.len() + 1;
            if let Err(problem) = parameters.set(item.text) {
                let usage = if declaration.is_empty() {
                    "no parameters".to_owned()
                } else {
                    format!("`{declaration}`")
                };
                return Err(PipelineError::new(item.span(), problem)
                    .with_help(format!("`{pass}` takes {usage}")));
            }
        }
        Ok(parameters)
    }

    fn set(&mut self, item: &str) -> Result<(), String> {
        if item.is_empty() {
            return Ok(());
        }
        let (key, value) = item.split_once('=').map_or((item, None), |(key, value)| {
            (key.trim(), Some(value.trim()))
        });
        let is_negated =
            |name: &str, kind| kind == Kind::Flag && key.strip_prefix("no-") == Some(name);
        let Some((name, kind, slot)) = self
            .0
            .iter_mut()
            .find(|(name, kind, _)| name == key || is_negated(name, *kind))
        else {
            return Err(format!("unknown parameter `{key}`"));
        };
        *slot = match (*kind, value) {
            (Kind::Flag, None) => (name == key).then(String::new),
            (Kind::Flag, Some(_)) => return Err(format!("`{key}` takes no value")),
            (Kind::Text, None) => return Err(format!("`{key}` needs a value")),
            (Kind::Number, _) if value.is_none_or(|value| value.parse::<i64>().is_err()) => {
                return Err(format!("`{key}` needs a whole number"));
            }
            (_, value) => value.map(str::to_owned),
        };
        Ok(())
    }

    /// A misspelt name would otherwise read as "not given" for ever, so it is a fault of the pass.
    #[track_caller]
    pub(crate) fn get(&self, key: &str, kind: Kind) -> Option<&str> {
        let Some((_, _, value)) = self
            .0
            .iter()
            .find(|(name, declared, _)| name == key && *declared == kind)
        else {
            let suffix = ["", "=N", "=TEXT"][kind as usize];
            panic!(
                "the pass reads a parameter that it does not declare: register it with `parameters = \"{key}{suffix}\"`"
            )
        };
        value.as_deref()
    }
}
