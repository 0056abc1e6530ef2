//! Reads the parameters of a step, `name<key=value;flag>`, checked against what the pass declares.

use super::grammar::{PipelineError, Word};
use crate::context::parameters::Parameters;

/// The declaration of a pass that takes whatever stands between its brackets, unparsed.
const ANY_TEXT: &str = "...";
/// The same for a pass that takes a list, each item of which is a step of its own.
pub(crate) const ANY_LIST: &str = "...,...";

pub(crate) fn parse(
    pass: &str,
    declaration: &str,
    given: Option<Word>,
) -> Result<Parameters, PipelineError> {
    let mut parameters = Parameters::declared(declaration);
    if [ANY_TEXT, ANY_LIST].contains(&declaration) {
        return Ok(parameters);
    }
    let Some(given) = given else {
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
