//! Messages under `-fdiagnostics-format=sarif`. Each run of clang writes them as one document, on
//! one line of its stderr, and so one compilation must too.

use serde_json::Value as Json;

/// The line of `stderr` that is a document, and that document.
fn document_in(stderr: &str) -> Option<(&str, Json)> {
    let is_document = |line: &&str| line.starts_with(r#"{"$schema":"#);
    let line = stderr.lines().find(is_document)?;
    Some((line, serde_json::from_str(line).ok()?))
}

fn list_at<'a>(document: &'a mut Json, path: &str) -> Option<&'a mut Vec<Json>> {
    document.pointer_mut(path)?.as_array_mut()
}

const RESULTS: &str = "/runs/0/results";
const RULES: &str = "/runs/0/tool/driver/rules";

/// The level and the text of each message.
pub(super) fn messages(stderr: &str) -> Vec<String> {
    let Some((_, mut document)) = document_in(stderr) else {
        return Vec::new();
    };
    let results = list_at(&mut document, RESULTS).into_iter().flatten();
    results
        .map(|result| format!("{}: {}", result["level"], result["message"]))
        .collect()
}

/// The stderr of both halves as that of one compilation.
pub(super) fn join(first: &str, second: &str) -> String {
    with_one_document(first, second).unwrap_or_else(|| format!("{first}{second}"))
}

fn with_one_document(first: &str, second: &str) -> Option<String> {
    let (first_line, mut document) = document_in(first)?;
    let (second_line, mut later) = document_in(second)?;
    let rules = list_at(&mut document, RULES)?;
    let earlier_rules = rules.len() as u64;
    rules.append(list_at(&mut later, RULES)?);
    for mut result in list_at(&mut later, RESULTS)?.drain(..) {
        let fields = result.as_object_mut()?;
        // The second half has read bitcode, so its places are none in the source.
        fields.remove("locations");
        if let Some(index) = fields.get_mut("ruleIndex") {
            *index = (earlier_rules + index.as_u64()?).into();
        }
        list_at(&mut document, RESULTS)?.push(result);
    }
    let is_other = |line: &&str| !line.trim().is_empty() && line.trim_end() != second_line;
    let rest = String::from_iter(second.split_inclusive('\n').filter(is_other));
    Some(first.replacen(first_line, &document.to_string(), 1) + &rest)
}
