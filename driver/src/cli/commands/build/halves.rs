//! The two commands that one compilation becomes: clang up to the passes, and clang after them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::cc1::{Fate, Line, refuse};
use super::clang::{Plan, Step};
use super::{Point, write};
use crate::os::UsageError;

pub(super) const NO_OPTIMISER: &str = "-disable-llvm-passes";
pub(super) const NO_OPTNONE: &str = "-disable-O0-optnone";
/// It means ThinLTO, with a flag in the module that clang must not add twice.
const UNIFIED_LTO: &str = "-funified-lto";
const FAT_LTO: &str = "-ffat-lto-objects";
/// What still matters to a module for link-time optimisation once the optimiser has run.
const FOR_PACKING: &str = "
    -emit-llvm* -flto* -fsplit-lto-unit -fthin-link-bitcode=* -ftime-trace*
    -fwhole-program-vtables -ivfsoverlay -load -mllvm -o -opt-record-* -target-* -triple*
    -working-directory*";

/// A compilation that is to be split.
#[derive(Clone)]
pub(super) struct Halves<'a> {
    step: &'a Step,
    pub line: Line,
    point: Point,
    /// That of clang.
    release: u32,
    /// Whether the user gave a source, and not IR. An earlier step may have made IR of it.
    is_from_source: bool,
    /// Whether the back end needs settings that clang reads only for a source.
    needs_language: bool,
    scratch: &'a Path,
}

impl<'a> Halves<'a> {
    /// Fails for an option that cannot be carried.
    pub fn new(
        plan: &Plan,
        step: &'a Step,
        point: Point,
        scratch: &'a Path,
    ) -> Result<Self, UsageError> {
        let mut line = Line::parse(&step.arguments[1..])?;
        let format = line.value("-opt-record-format");
        if point == Point::End && format.is_some_and(|format| format != "yaml") {
            let reason = "with `-at=end` there are two records, and only YAML can be joined";
            return Err(refuse("-opt-record-format bitstream", reason));
        }
        // OpenCL is optimised unless it says otherwise, and IR is not.
        let is_opencl = line
            .value("-x")
            .is_some_and(|it| it == "cl" || it == "clcpp");
        if is_opencl && !line.has("-O* -cl-opt-disable") {
            line = line.with(&[&"-O2"]);
        }
        let is_from_source = line.value("-x").is_none_or(|language| language != "ir")
            || plan.feeder_of(step).is_some();
        let needs_language = line.has_fate(Fate::Language);
        Ok(Self {
            step,
            line,
            point,
            release: plan.release,
            is_from_source,
            needs_language,
            scratch,
        })
    }

    pub fn source(&self) -> &Path {
        self.step.input()
    }

    fn language(&self) -> &OsStr {
        self.line.value("-x").unwrap_or_default()
    }

    fn command(&self, line: Line) -> Step {
        Step {
            program: self.step.program.clone(),
            arguments: line.into_arguments(),
            stdin: self.step.stdin.clone(),
        }
    }

    /// Where clang finds a file that its line names.
    pub fn locate(&self, file: &Path) -> PathBuf {
        let folder = self.line.path("-working-directory");
        folder.unwrap_or(Path::new("")).join(file)
    }

    /// Whether clang would mark the functions `optnone`, which the first half is told not to.
    pub fn withholds_optnone(&self) -> bool {
        let level = self.line.last("-O*");
        let is_unoptimised = level.is_none_or(|words| words[0] == "-O0");
        is_unoptimised && self.is_from_source && !self.line.has(NO_OPTNONE)
    }

    /// The compilation of the bitcode inside a fat object, if the optimiser has embedded that by
    /// the time of the passes.
    pub fn of_embedded_bitcode(&self, output: &Path) -> Option<Self> {
        if self.point == Point::Start || !self.line.has(FAT_LTO) {
            return None;
        }
        let line = self
            .line
            .clone()
            .without_fate(Fate::Action)
            .without(FAT_LTO);
        Some(Self {
            line: line.with(&[&"-emit-llvm-bc"]).writing(output),
            ..self.clone()
        })
    }

    /// The same compilation, for the sake of its messages.
    pub fn for_messages(&self) -> Self {
        let line = self.line.clone().without("-ftime-trace* -v");
        Self {
            line: line.writing(&self.scratch.join("unused")),
            ..self.clone()
        }
    }

    /// The same compilation, with no warnings.
    pub fn silenced(&self) -> Self {
        Self {
            line: self.line.clone().with(&[&"-w"]),
            ..self.clone()
        }
    }

    /// The same compilation, with a back end that reads the settings of the language.
    pub fn with_language(&self) -> Self {
        Self {
            needs_language: true,
            ..self.clone()
        }
    }

    /// The compilation in one piece.
    pub fn whole(&self) -> Step {
        self.command(self.line.clone())
    }

    /// The file that the first half writes. Its side files lie beside it, under other endings.
    pub fn first_output(&self) -> PathBuf {
        self.scratch.join("first.bc")
    }

    pub fn first(&self) -> Step {
        // The writer of bitcode for ThinLTO takes the checks of types apart.
        let is_thin = self.line.has("-flto=thin") || self.line.has(UNIFIED_LTO);
        self.first_in_format(self.point == Point::End && is_thin)
    }

    pub fn first_as_text(&self) -> Step {
        self.first_in_format(true)
    }

    fn first_in_format(&self, is_text: bool) -> Step {
        let output = self.first_output();
        let line = self.line.clone().without_fate(Fate::SecondHalf);
        let mut line = line.without_fate(Fate::Action).writing(&output);
        if is_text {
            line = line.with(&[&"-emit-llvm"]);
        } else {
            // The order of uses sways the optimiser.
            line = line
                .with(&[&"-emit-llvm-bc"])
                .with(&[&"-emit-llvm-uselists"]);
        }
        if self.point == Point::Start {
            line = line.without(UNIFIED_LTO).with(&[&NO_OPTIMISER]);
        }
        // Passes would skip every function at `-O0`.
        line = line.with(&[&NO_OPTNONE]);
        if line.has("-ftime-trace=*") {
            let trace = output.with_extension("json");
            line = line.with(&[&OsString::from_iter([
                "-ftime-trace=".as_ref(),
                trace.as_os_str(),
            ])]);
        }
        if line.has("-opt-record-file") {
            line = line.with(&[&"-opt-record-file", &output.with_extension("yaml")]);
        }
        self.command(line)
    }

    /// The half that makes the output of `module`.
    pub fn second(&self, module: &Path) -> Result<Step, UsageError> {
        let mut line = self
            .line
            .clone()
            .without_fate(Fate::FirstHalf)
            .without("-x");
        if self.point == Point::End && line.has(UNIFIED_LTO) {
            line = line.without(UNIFIED_LTO).with(&[&"-flto=thin"]);
        }
        let is_for_lto = line.has("-flto*") && line.has("-emit-llvm -emit-llvm-bc");
        if self.point == Point::End && is_for_lto {
            // Turning the optimiser off would leave out the summary too. So it runs, with no work.
            line = line.only(FOR_PACKING).with(&[&"-O0"]);
        } else if self.point == Point::End {
            line = line.with(&[&NO_OPTIMISER]);
        }
        // CodeView would record this command, with its temporary files. Release 15 always does.
        if line.has("-gcodeview") && self.release > 15 {
            line = line.with(&[&"-gno-codeview-command-line"]);
        }
        // The first half has judged the flags, and a place in the source means nothing here.
        for flag in [
            "-Wno-unknown-warning-option",
            "-Wno-override-module",
            "-fno-show-source-location",
            "-fno-caret-diagnostics",
        ] {
            line = line.with(&[&flag]);
        }
        if !self.needs_language || self.language() == "ir" {
            return self.reading(line, "ir".as_ref(), module);
        }
        // So that clang reads the options of the language, the module is linked into an empty
        // source.
        let empty = self.scratch.join("empty");
        if self.point == Point::Start && line.has("-coverage-notes-file* -coverage-data-file*") {
            let reason = "here it would count each function twice, unless `-at=end` is given";
            return Err(refuse("-coverage-notes-file", reason));
        }
        write(&empty, b"")?;
        // The empty source would be a compile unit of its own.
        let line = line
            .without("-debug-info-kind=*")
            .with(&[&"-mlink-bitcode-file", &module])
            .with(&[&"-Qn"])
            .with(&[&"-Wno-empty-translation-unit"]);
        let language = match self.language().to_str() {
            Some("pcm" | "c++-module" | "c++-module-cpp-output") => "c++".as_ref(),
            _ => self.language(),
        };
        self.reading(line, language, &empty)
    }

    /// Has clang read `file` under the source's name, which sanitizers and others put into the
    /// output.
    fn reading(&self, line: Line, language: &OsStr, file: &Path) -> Result<Step, UsageError> {
        let source = self.source();
        // clang takes the current folder from `PWD` if that is right, and so through any link in
        // it.
        let folders = [
            std::env::current_dir().ok(),
            std::env::var_os("PWD").map(PathBuf::from),
        ];
        let entry = |folder: &PathBuf| {
            let name = folder.join(self.locate(source));
            Some(
                json!({ "type": "file", "name": name.to_str()?, "external-contents": file.to_str()? }),
            )
        };
        let folders = folders
            .iter()
            .flatten()
            .filter(|folder| folder.is_absolute());
        let entries: Option<Vec<_>> = folders.map(entry).collect();
        // An overlay can name neither stdin nor a path that is not UTF-8.
        if source == "-" || entries.is_none() {
            let mut step = self.command(line.with(&[&"-x", &language, &"-"]));
            step.stdin = Some(file.to_owned());
            return Ok(step);
        }
        let mapping = json!({ "version": 0, "use-external-names": false, "roots": entries });
        let overlay = self.scratch.join("overlay.json");
        write(&overlay, mapping.to_string().as_bytes())?;
        let line = line.with(&[&"-ivfsoverlay", &overlay]);
        Ok(self.command(line.with(&[&"-x", &language, &source])))
    }
}
