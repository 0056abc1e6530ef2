//! A message as text, through `annotate-snippets`.

use super::message::{Message, Quote};
use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// Labels further apart than this many lines are quoted separately, each under its own position.
const FAR_APART: usize = 200;

pub(super) fn render(message: &Message, colored: bool) -> String {
    let renderer = if colored {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    let mut text = renderer.render(&[group(message)]);
    for quote in &message.labels {
        text = with_true_column(text, quote);
    }
    if let Some(diff) = &message.diff {
        text.push('\n');
        text.extend(diff.lines().map(|line| diff_line(line, colored)));
    }
    text
}

/// The headline, the line of Rust, the quoted IR, the notes and the help, in the renderer's terms.
fn group(message: &Message) -> Group<'_> {
    let level = match message.severity.as_str() {
        "error" => Level::ERROR,
        "warning" => Level::WARNING,
        _ => Level::NOTE,
    };
    let mut title = level.primary_title(match &message.function {
        Some(function) if !mentions(&message.message, function) => {
            format!("in {function}: {}", message.message)
        }
        _ => message.message.clone(),
    });
    if let Some(code) = &message.code {
        title = title.id(code);
    }
    let snippets = passages(&message.labels)
        .into_iter()
        .map(|passage| snippet(&passage, &message.labels[0]));
    let notes = message
        .notes
        .iter()
        .map(|note| Level::NOTE.message(printable(note)));
    let helps = message
        .help
        .iter()
        .map(|help| Level::HELP.message(printable(help)));
    Group::with_title(title)
        .elements(message.caller.iter().map(Origin::path))
        .elements(snippets)
        .elements(notes)
        .elements(helps)
}

fn diff_line(line: &str, colored: bool) -> String {
    let style = match line.chars().next() {
        Some('+') if colored => AnsiColor::Green.on_default(),
        Some('-') if colored => AnsiColor::Red.on_default(),
        _ => Style::new(),
    };
    format!("\n{style}{}{style:#}", printable(line))
}

/// Whether a whole `@name` stands in a text.
pub(crate) fn mentions(text: &str, name: &str) -> bool {
    let goes_on = |next: char| next.is_ascii_alphanumeric() || "._$-".contains(next);
    text.match_indices(name)
        .any(|(at, _)| !text[at + name.len()..].starts_with(goes_on))
}

/// Notes reach the terminal as they are, and may quote the user's text.
fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() && !"\n\t".contains(letter),
        "\u{fffd}",
    )
}

/// The labels in groups that can share one snippet, the primary label's first.
fn passages(labels: &[Quote]) -> Vec<Vec<&Quote>> {
    let mut passages: Vec<Vec<&Quote>> = Vec::new();
    for quote in labels {
        let is_near = |other: &&Quote| {
            other.file == quote.file && other.line.abs_diff(quote.line) < FAR_APART
        };
        // Two labels on one long line may each have been given a different piece of it.
        let agrees = |other: &&Quote| other.line != quote.line || other.text == quote.text;
        match passages
            .iter_mut()
            .find(|passage| passage.iter().any(is_near) && passage.iter().all(agrees))
        {
            Some(passage) => passage.push(quote),
            None => passages.push(vec![quote]),
        }
    }
    for passage in &mut passages {
        passage.sort_by_key(|quote| quote.line);
    }
    passages
}

/// The renderer works a column out from the text that it is given, which for a long line has lost
/// its start.
fn with_true_column(text: String, quote: &Quote) -> String {
    let seen = quote.text[..quote.text.floor_char_boundary(quote.highlight[0])]
        .chars()
        .count()
        + 1;
    let [wrong, right] =
        [seen, quote.column].map(|column| format!("{}:{}:{column}\n", quote.file, quote.line));
    text.replacen(&wrong, &right, 1)
}

/// Rebuilds the source around some labels. Lines that are not known stay empty, and are folded
/// away: the renderer shows a line without a label only where it alone parts two labelled ones.
fn snippet<'a>(passage: &[&'a Quote], primary: &Quote) -> Snippet<'a, Annotation<'a>> {
    let mut source = String::new();
    let mut annotations = Vec::new();
    let mut lines = passage
        .chunk_by(|first, second| first.line == second.line)
        .peekable();
    while let Some(quotes) = lines.next() {
        for &quote in quotes {
            let kind = if std::ptr::eq(quote, primary) {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            };
            let [start, end] = quote
                .highlight
                .map(|at| source.len() + quote.text.floor_char_boundary(at));
            annotations.push(
                kind.span(start..end.max(start))
                    .label((!quote.label.is_empty()).then_some(&quote.label)),
            );
        }
        source += &quotes[0].text;
        source.push('\n');
        if let Some(gap @ 1..) = lines.peek().map(|next| next[0].line - quotes[0].line - 1) {
            source += &quotes[0].next_line;
            source += &"\n".repeat(gap);
        }
    }
    Snippet::source(source)
        .path(&passage[0].file)
        .line_start(passage[0].line)
        .annotations(annotations)
}
