//! The parameters of a pass, `name<key=value;flag>`, checked against what the pass declares.

use super::grammar::{PipelineError, Word};

/// The declaration of a pass that takes whatever stands between its brackets, unparsed.
const ANY_TEXT: &str = "...";
/// The same for a pass that takes a list, each item of which is a step of its own.
pub(crate) const ANY_LIST: &str = "...,...";

/// What one parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Flag,
    Number,
    Text,
}

impl Kind {
    /// What follows the key in a declaration.
    fn suffix(self) -> &'static str {
        match self {
            Self::Flag => "",
            Self::Number => "=N",
            Self::Text => "=TEXT",
        }
    }
}

/// One declared parameter, with what the pipeline says of it.
#[derive(Clone, Debug)]
struct Parameter {
    key: String,
    kind: Kind,
    /// A flag that is on has an empty value.
    value: Option<String>,
    /// Whether a flag was given as `no-key`.
    is_negated: bool,
}

impl Parameter {
    fn declared(item: &str) -> Self {
        let (key, kind) = match item.split_once('=') {
            None => (item, Kind::Flag),
            Some((key, "N")) => (key, Kind::Number),
            Some((key, _)) => (key, Kind::Text),
        };
        Self {
            key: key.to_owned(),
            kind,
            value: None,
            is_negated: false,
        }
    }

    fn answers_to(&self, key: &str) -> bool {
        self.key == key || self.kind == Kind::Flag && key.strip_prefix("no-") == Some(&self.key)
    }
}

/// The parameters of one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters(Vec<Parameter>);

impl Parameters {
    pub(crate) fn parse(
        pass: &str,
        declaration: &str,
        given: Option<Word>,
    ) -> Result<Self, PipelineError> {
        let items = declaration
            .split(';')
            .map(str::trim)
            .filter(|item| !item.is_empty());
        let mut parameters = Self(items.map(Parameter::declared).collect());
        let is_unparsed = [ANY_TEXT, ANY_LIST].contains(&declaration);
        let Some(given) = given.filter(|_| !is_unparsed) else {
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
        let (key, value) = match item.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim())),
            None => (item, None),
        };
        let Some(parameter) = self
            .0
            .iter_mut()
            .find(|parameter| parameter.answers_to(key))
        else {
            return Err(format!("unknown parameter `{key}`"));
        };
        parameter.is_negated = parameter.key != key;
        parameter.value = match (parameter.kind, value) {
            (Kind::Flag, None) => (!parameter.is_negated).then(String::new),
            (Kind::Flag, Some(_)) => return Err(format!("`{key}` takes no value")),
            (Kind::Text, None) => return Err(format!("`{key}` needs a value")),
            (Kind::Number, _) if value.is_none_or(|value| value.parse::<i64>().is_err()) => {
                return Err(format!("`{key}` needs a whole number"));
            }
            (_, value) => value.map(str::to_owned),
        };
        Ok(())
    }

    #[track_caller]
    pub(crate) fn get(&self, key: &str, kind: Kind) -> Option<&str> {
        self.find(key, kind).value.as_deref()
    }

    #[track_caller]
    pub(crate) fn is_negated(&self, key: &str) -> bool {
        self.find(key, Kind::Flag).is_negated
    }

    /// A misspelt key would otherwise read as "not given" for ever, so it is a fault of the pass.
    #[track_caller]
    fn find(&self, key: &str, kind: Kind) -> &Parameter {
        let Some(parameter) = self
            .0
            .iter()
            .find(|parameter| parameter.key == key && parameter.kind == kind)
        else {
            let suffix = kind.suffix();
            panic!(
                "the pass reads a parameter that it does not declare: register it with `parameters = \"{key}{suffix}\"`"
            )
        };
        parameter
    }
}
