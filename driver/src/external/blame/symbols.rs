//! Turns a call stack into lines of the user's source.

use std::path::Path;

use addr2line::Loader;
use irpipe_ir::Map;

use super::snapshot::{Frame, Object, Stack};

/// The first frame is often a helper's, and the line that is wrong is one of its callers.
const MOST_FRAMES: usize = 4;

/// How the names of the libraries start that are not the user's.
const OTHER_LIBRARIES: [&str; 4] = ["libLLVM", "libc.so", "libstdc++", "irpipe-preload"];
/// Parts of the paths of code that is compiled into the user's program, but is not the user's.
const OTHER_SOURCES: [&str; 6] = [
    "/include/llvm/",
    "/include/llvm-",
    "/include/c++/",
    "/rustc/",
    "/inkwell-",
    "/llvm-sys-",
];

/// The debug info of each program and library that has been asked about.
#[derive(Default)]
pub(super) struct Symbols {
    loaders: Map<String, Option<Loader>>,
}

impl Symbols {
    /// The user's innermost frames, if the stack has any with a line.
    pub fn describe(&mut self, stack: &Stack, objects: &[Object]) -> Option<String> {
        let frames: Vec<Frame> = match stack {
            Stack::Frames(frames) => frames.clone(),
            Stack::Addresses(addresses) => {
                let frames = addresses
                    .iter()
                    .filter_map(|&it| self.frames_at(it, objects));
                frames.flatten().take(MOST_FRAMES).collect()
            }
        };
        let lines = Vec::from_iter(frames.iter().map(describe_frame));
        (!lines.is_empty()).then(|| lines.join("\ncalled from "))
    }

    /// The calls that a return address stands for, which are several where code was inlined.
    fn frames_at(&mut self, address: u64, objects: &[Object]) -> Option<Vec<Frame>> {
        let call = address.checked_sub(1)?;
        let object = objects
            .iter()
            .find(|it| (it.bias..it.end).contains(&call))?;
        let name = Path::new(&object.path).file_name()?.to_str()?;
        if OTHER_LIBRARIES.iter().any(|start| name.starts_with(start)) {
            return None;
        }
        let loader = self.loaders.entry(object.path.clone());
        let loader = loader
            .or_insert_with(|| Loader::new(&object.path).ok())
            .as_ref()?;
        let mut found = loader.find_frames(call - object.bias).ok()?;
        let frames = std::iter::from_fn(|| found.next().ok()?).filter_map(|frame| {
            let location = frame.location?;
            let function = frame
                .function
                .as_ref()
                .and_then(|name| name.demangle().ok());
            Some(Frame {
                file: location.file?.into(),
                line: location.line?,
                function: function.map(Into::into).unwrap_or_default(),
            })
        });
        let is_users = |frame: &Frame| !OTHER_SOURCES.iter().any(|it| frame.file.contains(it));
        Some(frames.filter(is_users).collect())
    }
}

/// The place, and under it the line itself if the file is at hand.
fn describe_frame(frame: &Frame) -> String {
    let path = Path::new(&frame.file);
    let here = std::env::current_dir().unwrap_or_default();
    let shown = path.strip_prefix(here).unwrap_or(path).display();
    let mut text = format!("{shown}:{}", frame.line);
    let function = frame.function.replace("(anonymous namespace)::", "");
    if let Some(name) = function.split('(').next().filter(|name| !name.is_empty()) {
        text += &format!(", in {name}");
    }
    // The name may be that of a device, such as `/dev/stdin`.
    if path.is_file()
        && let Ok(source) = std::fs::read(path)
    {
        let source = String::from_utf8_lossy(&source);
        if let Some(line) = source.lines().nth((frame.line as usize).saturating_sub(1)) {
            text += &format!("\n    {}", line.trim());
        }
    }
    text
}
