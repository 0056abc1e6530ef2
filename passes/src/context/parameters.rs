//! The parameters that a pass declares, and the values that a pipeline gives them.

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
    /// Those of a declaration such as `flag;number=N`, with no values yet.
    pub(crate) fn declared(declaration: &str) -> Self {
        let items = declaration
            .split(';')
            .map(str::trim)
            .filter(|item| !item.is_empty());
        Self(items.map(Parameter::declared).collect())
    }

    /// Takes one item of the pipeline, such as `number=3`.
    pub(crate) fn set(&mut self, item: &str) -> Result<(), String> {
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
