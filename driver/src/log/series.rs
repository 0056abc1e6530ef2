//! The faults of a log's dumps. In a series from `-print-after-all`, only the first invalid dump
//! matters.

use irpipe_ir::Diagnostic;

use super::dump::Verdict;
use super::split::{Banner, Dump, Log};
use super::{Findings, line};
use crate::render::diff::{Listing, Row, excerpt, rows};

pub(super) fn faults(log: &Log, verdicts: &[Verdict], release: Option<u32>) -> Findings {
    let is_faulty = |&index: &usize| matches!(verdicts[index], Verdict::Faulty);
    let mut faulty = (0..verdicts.len()).filter(is_faulty);
    let Some(first) = faulty.next() else {
        return warnings(log, release).into();
    };
    let dump = &log.dumps[first];
    let mut findings = Findings::from(log.read_dump(dump, release).found);
    findings.diagnostics.sort_by_key(|it| !it.is_error());
    let function = findings.diagnostics[0].function().map(str::to_owned);

    // The last dump of the same function that was found valid.
    let name = function.as_deref().map(line::unquoted);
    let is_sound_version = |&index: &usize| {
        let has_function = name
            .as_ref()
            .is_none_or(|name| log.dumps[index].globals.contains(name));
        has_function && matches!(verdicts[index], Verdict::Valid { .. })
    };
    let earlier = (0..first).rev().find(is_sound_version);
    findings.diff = earlier
        .zip(function.as_deref())
        .and_then(|(earlier, function)| {
            diff(
                log,
                &log.dumps[earlier],
                dump,
                function,
                &findings.diagnostics[0],
            )
        });

    let mut notes = Vec::new();
    if let Some(banner) = &dump.banner {
        findings.headline = Some(format!(
            "the dump {} is the first that is invalid",
            moment(banner)
        ));
        notes.extend(what_came_before(
            log,
            verdicts,
            earlier,
            first,
            name.as_deref(),
        ));
    } else {
        // Dumps with no banner may be of different programs.
        let others = faulty.flat_map(|index| log.read_dump(&log.dumps[index], release).found);
        findings
            .diagnostics
            .extend(others.filter(Diagnostic::is_error));
    }
    if let Some(pass) = &log.failed_pass {
        notes.push(format!("LLVM's own check failed after `{pass}`"));
    }
    if log.is_diff {
        notes.push("the text is a diff, and this is its new side".into());
    }
    findings.diagnostics[0] = notes
        .into_iter()
        .fold(findings.diagnostics[0].clone(), Diagnostic::note);
    findings
}

/// The warnings of a log's only dump, if that is a whole module.
fn warnings(log: &Log, release: Option<u32>) -> Vec<Diagnostic> {
    let [dump] = &log.dumps[..] else {
        return Vec::new();
    };
    let reading = log.read_dump(dump, release);
    match reading.module {
        Some(module) if !reading.is_completed => [reading.found, module.lint()].concat(),
        _ => reading.found,
    }
}

/// "after `GVNPass`"
fn moment(banner: &Banner) -> String {
    match banner.pass.as_str() {
        "" => "at the start".into(),
        pass if banner.is_after => format!("after `{pass}`"),
        pass => format!("before `{pass}`"),
    }
}

/// How far the dumps before the one at `first` narrow down the pass at fault.
fn what_came_before(
    log: &Log,
    verdicts: &[Verdict],
    earlier: Option<usize>,
    first: usize,
    function: Option<&str>,
) -> Vec<String> {
    let subject = function.unwrap_or("the module");
    let Some(earlier) = earlier else {
        return vec![format!(
            "the log has no valid dump of {subject} before this one, so the fault may be in the input; `-print-before-all` would show"
        )];
    };
    let mut notes = Vec::from_iter(log.dumps[earlier].banner.as_ref().map(|banner| {
        let valid = format!("{subject} was valid {}", moment(banner));
        let next = log.dumps[first].banner.as_ref();
        if banner.is_after || banner.pass.is_empty() || next.is_some_and(|next| next.is_after) {
            valid
        } else {
            format!("{valid}, so that pass broke it, or one that the log does not show")
        }
    }));
    // The banner of a loop's dump names its function, or in old releases nothing.
    let bare_name = function.map_or("", |name| &name[1..]);
    let may_be_on_it = |banner: &&Banner| {
        !banner.unit.contains(" in function ") || banner.unit.ends_with(&format!(" {bare_name}"))
    };
    let unchecked =
        (earlier + 1..first).filter(|&index| matches!(verdicts[index], Verdict::Unchecked(_)));
    let suspects =
        unchecked.filter_map(|index| log.dumps[index].banner.as_ref().filter(may_be_on_it));
    let passes = irpipe_ir::Set::from_iter(suspects.map(|banner| format!("`{}`", banner.pass)));
    if !passes.is_empty() {
        notes.push(format!(
            "the dumps of {} in between could not be checked, so the fault may be there; `-print-module-scope` prints them whole",
            Vec::from_iter(passes).join(", ")
        ));
    }
    notes
}

/// What changed in a function from one dump to another, near its fault.
fn diff(
    log: &Log,
    before: &Dump,
    after: &Dump,
    function: &str,
    fault: &Diagnostic,
) -> Option<String> {
    let text = |dump: &Dump| {
        let text = log.text_from(*dump.lines.first()?, dump);
        // A listing knows a function by `define` and `}` at the very start of their lines.
        let indentation = text
            .lines()
            .find(|line| line::is_definition(line.trim()))?
            .find("define")?;
        let dedented = text
            .lines()
            .map(|line| line.strip_prefix(&" ".repeat(indentation)).unwrap_or(line));
        Some(Vec::from_iter(dedented).join("\n") + "\n")
    };
    let before_text = text(before)?;
    let after_text = text(after)?;
    let before_listing = Listing::new(&before_text);
    let after_listing = Listing::new(&after_text);
    let rows = rows(
        &before_listing.lines(function),
        &after_listing.lines(function),
    );
    if !rows.iter().any(Row::is_changed) || after_listing.lines(function).is_empty() {
        return None;
    }
    let quoted = fault
        .labels()
        .first()
        .and_then(|label| label.span())
        .map(|span| span.excerpt().0);
    let focus = quoted.and_then(|quoted| {
        rows.iter()
            .rposition(|row| row.text.trim().starts_with(quoted.trim()))
    });
    Some(format!(
        "{function}, in its last valid dump and in this one:\n{}",
        excerpt(&rows, focus)
    ))
}
