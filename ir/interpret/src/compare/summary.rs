//! Summing up a comparison, in words that claim no more than was done.

use std::fmt;

use irpipe_ir::internal::HashMap;
use irpipe_ir::{Code, Diagnostic, Global, Map, Module, Set};

use super::plan::Plan;
use super::{Finding, Sides};
use crate::prove::changes_outside_functions;

/// A comparison in which a smaller share of the changed blocks ran gets a warning.
const LEAST_PERCENT_WITHOUT_WARNING: usize = 50;

/// What a comparison found, and how much it covered. `Display` gives the summary.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    differences: Vec<Diagnostic>,
    suspicions: Vec<Diagnostic>,
    functions: usize,
    variables: usize,
    proved: usize,
    only_tested: usize,
    unproved: Vec<String>,
    /// Why `main` could not be run as a whole program, if it could not.
    obstacle_to_main: Option<String>,
    inconclusive: Map<String, usize>,
    blocks: usize,
    blocks_run: usize,
}

impl Comparison {
    pub(super) fn sum_up(
        modules: Sides<&Module>,
        plan: &Plan,
        findings: Vec<Finding>,
        obstacle_to_main: Option<String>,
    ) -> Self {
        let old = modules.old;
        let mut comparison = Self {
            functions: plan.changed.len(),
            variables: plan.variables.len(),
            obstacle_to_main,
            ..Self::default()
        };
        let mut blocks_run = Set::default();
        let mut by_subject = HashMap::<Global, &Finding>::default();
        let mut headlines = Set::default();
        for finding in &findings {
            // One fault may show in the tests of several callers, or in two functions that share a
            // variable.
            if let Some(difference) = &finding.difference
                && headlines.insert(difference.message())
            {
                comparison.differences.push(difference.clone());
            }
            comparison.suspicions.extend(finding.suspicion.clone());
            by_subject.extend(finding.subject.map(|subject| (subject, finding)));
            blocks_run.extend(finding.blocks_run.iter().copied());
        }
        let untested = Finding::default();
        let finding_of = |global| by_subject.get(&global).copied().unwrap_or(&untested);
        let of_variables = plan
            .variables
            .iter()
            .map(|variable| finding_of(variable.old));
        let mut reasons = Vec::from_iter(of_variables.filter_map(|it| it.obstacle.clone()));
        for (&global, obstacle) in &plan.changed {
            let finding = finding_of(global);
            if finding.is_proved {
                comparison.proved += 1;
                continue;
            }
            comparison.unproved.push(old.display(global));
            let blocks = Vec::from_iter(old.function(global).iter().flat_map(|f| f.blocks()));
            let has_run = |&&block: &&_| blocks_run.contains(&(global, block));
            let count = blocks.iter().filter(has_run).count();
            comparison.blocks += blocks.len();
            comparison.blocks_run += count;
            if finding.difference.is_some() {
                continue;
            }
            if count == 0 || finding.has_gap {
                let reason = finding.obstacle.as_deref().or(*obstacle);
                reasons.push(reason.unwrap_or("no run came to an end").to_owned());
            } else {
                comparison.only_tested += 1;
            }
        }
        let others = changes_outside_functions(modules);
        let mut unproved = Set::from_iter(comparison.unproved);
        unproved.extend(plan.other_changes.iter().cloned().chain(others));
        comparison.unproved = unproved.into_iter().collect();
        for reason in reasons {
            *comparison.inconclusive.entry(reason).or_default() += 1;
        }
        comparison
    }

    /// An error for each function or variable that differs, in order: with the inputs, both
    /// outcomes and where they part.
    pub fn differences(&self) -> &[Diagnostic] {
        &self.differences
    }

    /// What should make a user wary although it is no difference: new code that did not end, or
    /// that little was tested.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.suspicions.clone();
        if self.differences.is_empty() && self.percent_run() < LEAST_PERCENT_WITHOUT_WARNING {
            let message = format!(
                "only {}% of the changed blocks ran, so little was tested",
                self.percent_run()
            );
            let help = "a larger `-budget` tries more inputs; the summary says what made runs inconclusive";
            warnings.push(Diagnostic::warning(Code::Behavior, message).help(help));
        }
        warnings
    }

    /// [`coverage`](Self::coverage) as a percentage, rounded down. It is 100 if all was proved.
    pub fn percent_run(&self) -> usize {
        (100 * self.blocks_run)
            .checked_div(self.blocks)
            .unwrap_or(100)
    }

    /// How many functions had changed, and so were tested.
    pub fn functions(&self) -> usize {
        self.functions
    }

    /// How many of those were proved to refine their old versions, on all inputs.
    pub fn proved(&self) -> usize {
        self.proved
    }

    /// The names, with their `@`, of the functions and other globals that have changed and were not
    /// proved.
    pub fn unproved(&self) -> &[String] {
        &self.unproved
    }

    /// Of how many functions, or of a part of them, nothing could be told, by the reason, commonest
    /// first.
    pub fn inconclusive(&self) -> Vec<(&str, usize)> {
        let mut reasons: Vec<_> = self
            .inconclusive
            .iter()
            .map(|(reason, count)| (reason.as_str(), *count))
            .collect();
        reasons.sort_by_key(|&(reason, count)| (std::cmp::Reverse(count), reason));
        reasons
    }

    /// Of the functions that were not proved, how many old blocks ran in a conclusive run, and how
    /// many there are.
    pub fn coverage(&self) -> (usize, usize) {
        (self.blocks_run, self.blocks)
    }

    /// Adds the findings of another comparison, such as that of the next pass.
    pub fn merge(&mut self, other: Self) {
        self.differences.extend(other.differences);
        for (reason, count) in other.inconclusive {
            *self.inconclusive.entry(reason).or_default() += count;
        }
        self.suspicions.extend(other.suspicions);
        self.functions += other.functions;
        self.variables += other.variables;
        self.proved += other.proved;
        self.only_tested += other.only_tested;
        self.unproved.extend(other.unproved);
        self.obstacle_to_main = self.obstacle_to_main.take().or(other.obstacle_to_main);
        self.blocks += other.blocks;
        self.blocks_run += other.blocks_run;
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// The rarer reasons would only make the line long.
        const MOST_REASONS: usize = 6;
        let counted = |count: usize, noun: &str| match count {
            0 => None,
            1 => Some(format!("1 changed {noun}")),
            _ => Some(format!("{count} changed {noun}s")),
        };
        let tested = [
            counted(self.functions, "function"),
            counted(self.variables, "variable"),
        ];
        let tested = match Vec::from_iter(tested.into_iter().flatten()).join(" and ") {
            tested if !tested.is_empty() => tested,
            _ if self.differences.is_empty() => {
                return formatter.write_str("no function changed, so none was tested");
            }
            _ => "the users of what changed".into(),
        };
        let inconclusive = self.inconclusive.values().sum::<usize>();
        let different = self.differences.len();
        write!(
            formatter,
            "tested {tested}: {different} different, {} proved, {} only tested, {inconclusive} inconclusive",
            self.proved, self.only_tested
        )?;
        if inconclusive > 0 {
            let reasons = self.inconclusive().into_iter();
            let mut reasons: Vec<_> = reasons
                .map(|(reason, count)| format!("{count}: {reason}"))
                .collect();
            if reasons.len() > MOST_REASONS {
                reasons.splice(MOST_REASONS.., ["...".to_owned()]);
            }
            write!(formatter, " ({})", reasons.join("; "))?;
        }
        if self.blocks > 0 {
            let whose = if self.proved == 0 {
                "their"
            } else {
                "the others'"
            };
            write!(
                formatter,
                "; {}% of {whose} {} blocks ran",
                self.percent_run(),
                self.blocks
            )?;
        }
        if let Some(obstacle) = &self.obstacle_to_main {
            write!(formatter, "; the run of the whole program met {obstacle}")?;
        }
        Ok(())
    }
}
