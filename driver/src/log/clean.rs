//! Takes off what was added to LLVM's words on their way here. Each line keeps its number, unless
//! strings are unescaped.

use super::line::{self, pattern};
use super::{causes, margin};

/// A string may have been escaped again by each program that passed it on.
const MOST_ESCAPINGS: usize = 3;

/// What a web page makes of the characters that IR has.
const ENTITIES: [(&str, &str); 8] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&apos;", "'"),
    ("&nbsp;", " "),
    ("&amp;", "&"),
];

/// How XML, as in a test report, writes a newline.
const XML_NEWLINES: [&str; 2] = ["&#10;", "&#xA;"];

pub(super) struct Cleaned {
    pub lines: Vec<String>,
    /// Whether something was taken off that no file of IR has by mistake.
    pub is_decorated: bool,
    pub is_unescaped: bool,
    /// Whether it was a diff, of which the lines are now the new side.
    pub is_diff: bool,
}

pub(super) fn clean(bytes: &[u8]) -> Cleaned {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    let mut is_unescaped = false;
    for _ in 0..MOST_ESCAPINGS {
        if !text.lines().any(is_escaped) {
            break;
        }
        is_unescaped = true;
        text = Vec::from_iter(text.lines().map(unescape_strings)).join("\n");
    }
    for newline in XML_NEWLINES {
        // Every definition ends a line in a brace. Elsewhere the entity may be in a string of the
        // IR.
        if text.contains(&format!("{{{newline}")) {
            is_unescaped = true;
            text = text.replace(newline, "\n");
        }
    }
    let is_colored = text.contains("\x1b[");
    let mut lines = Vec::from_iter(text.lines().map(plain_characters));
    let has_margin = margin::remove(&mut lines);
    let is_diff = keep_new_side(&mut lines);
    let is_fenced = remove_fences(&mut lines);
    mend_wrapped_lines(&mut lines);
    let has_prompt = lines.iter().any(|line| line::has_prompt(line.trim()));
    // Colour codes in a comment are no sign of a log.
    let is_colored = is_colored
        && text
            .lines()
            .any(|line| line.trim_start().starts_with('\x1b'));
    Cleaned {
        lines,
        is_decorated: is_unescaped
            || is_colored
            || has_margin
            || is_diff
            || is_fenced
            || has_prompt,
        is_unescaped,
        is_diff,
    }
}

fn plain_characters(line: &str) -> String {
    // A progress bar redraws its line, and only the last drawing is seen.
    let seen = line.trim_end().rsplit('\r').next().unwrap_or(line);
    let mut plain = anstream::adapter::strip_str(seen)
        .to_string()
        .replace('\u{a0}', " ");
    if plain.contains('&') {
        plain = ENTITIES
            .iter()
            .fold(plain, |text, (entity, letter)| text.replace(entity, letter));
    }
    plain
}

/// Whether the line holds several of LLVM's, as `repr`, `{:?}` and JSON write them. IR itself
/// spells a newline `\0A`.
fn is_escaped(line: &str) -> bool {
    let has_ir_start = || line::is_plain_ir(line.trim()) && !line.trim().starts_with("; ModuleID");
    line.contains("\\n")
        && (line.contains("define ") || causes::find(line).is_some())
        && (!has_ir_start() || line.contains("{\\n"))
}

/// Puts the content of an escaped string on lines of its own.
fn unescape_strings(line: &str) -> String {
    if !is_escaped(line) {
        return line.to_owned();
    }
    // An apostrophe after a letter is English, unless the letter is Python's `b`.
    let strings = pattern!(r#""(?:[^"\\]|\\.)*"|(?:\B|\bb)'(?:[^'\\]|\\.)*'"#);
    let mut literals = strings
        .find_iter(line)
        .filter(|literal| is_escaped(literal.as_str()))
        .peekable();
    if literals.peek().is_none() {
        return unescape(line);
    }
    let mut pieces = Vec::new();
    let mut end = 0;
    for literal in literals {
        let content = literal.as_str().trim_start_matches('b');
        pieces.push(line[end..literal.start()].to_owned());
        pieces.push(unescape(&content[1..content.len() - 1]));
        end = literal.end();
    }
    pieces.push(line[end..].to_owned());
    pieces.join("\n")
}

fn unescape(text: &str) -> String {
    let escapes = pattern!(r#"\\(?:u[0-9a-fA-F]{{4}}|x1[bB]|[nrt"'\\/])"#);
    let replace = |found: &regex_lite::Captures| match &found[0][1..] {
        "n" => "\n".to_owned(),
        "r" => String::new(),
        "t" => "\t".to_owned(),
        letter if letter.len() == 1 => letter.to_owned(),
        code => {
            let letter = u32::from_str_radix(&code[1..], 16)
                .ok()
                .and_then(char::from_u32);
            letter.unwrap_or(char::REPLACEMENT_CHARACTER).to_string()
        }
    };
    escapes.replace_all(text, replace).into_owned()
}

/// If the lines are a diff of IR, leaves its new side, with an ellipsis before each hunk.
fn keep_new_side(lines: &mut [String]) -> bool {
    let is_change = |line: &String| {
        let code = line.strip_prefix(['+', '-']).unwrap_or_default().trim();
        line::is_instruction(code) || line::is_top_level(code)
    };
    if !lines.iter().any(is_change) {
        return false;
    }
    for line in lines {
        if line.starts_with("@@ -") {
            *line = "...".into();
        } else if line.starts_with('+') {
            line.replace_range(..1, " ");
        } else if line.starts_with('-') && causes::find(line).is_none() {
            line.clear();
        }
    }
    true
}

/// Mail wraps long lines. This takes back the end of a message, and that of the comment after a
/// label.
fn mend_wrapped_lines(lines: &mut [String]) {
    for number in 1..lines.len() {
        let above = lines[number - 1].trim_end();
        let rest = lines[number].trim();
        let ends_comment = above.ends_with(['=', ','])
            && above.contains("; preds")
            && rest.split(' ').all(|word| word.starts_with('%'));
        let ends_message = rest.ends_with('!')
            && rest.starts_with(char::is_lowercase)
            && !above.ends_with('!')
            && causes::find(above).is_some();
        if ends_comment || ends_message {
            // The joined line goes last, so that what follows it in the log still does.
            lines[number] = format!("{above} {rest}");
            lines[number - 1].clear();
        }
    }
}

fn remove_fences(lines: &mut [String]) -> bool {
    const FENCES: [&str; 4] = ["```", "~~~", "{code", "{noformat}"];
    let mut is_fenced = false;
    for line in lines {
        let text = line.trim();
        if !FENCES.iter().any(|fence| text.starts_with(fence)) {
            // People often close a fence on the last line of the code.
            line.truncate(line.trim_end_matches('`').len());
            continue;
        }
        is_fenced = true;
        let code = text.trim_matches('`');
        *line = if line::is_plain_ir(code) || causes::find(code).is_some() {
            code.into()
        } else {
            String::new()
        };
    }
    is_fenced
}
