//! The chart at the top of `docs/performance.md`.

/// All lengths are in pixels.
const WIDTH: f64 = 620.0;
const TITLE_HEIGHT: f64 = 40.0;
const NAME_WIDTH: f64 = 120.0;
const LONGEST_BAR: f64 = 440.0;
const BAR_HEIGHT: f64 = 14.0;
const GAP: f64 = 6.0;
/// How far below its top the baseline of a text is.
const ASCENT: f64 = 11.0;

const DARK: &str = "#1f6feb";
const LIGHT: &str = "#6ea8fe";

/// How many times as fast as `opt` irpipe is on one file.
pub struct Speeds {
    pub name: String,
    pub on_all_cores: f64,
    pub on_one_thread: f64,
}

/// A pair of bars for each file, as SVG.
pub fn draw(files: &[Speeds]) -> String {
    let greatest = files
        .iter()
        .map(|file| file.on_all_cores.max(file.on_one_thread))
        .fold(1.0, f64::max);
    let scale = LONGEST_BAR / greatest;

    let mut shapes = String::new();
    let mut top = TITLE_HEIGHT;
    for file in files {
        shapes += &name(&file.name, top + BAR_HEIGHT / 2.0);
        shapes += &bar(file.on_all_cores, scale, top, DARK);
        shapes += &bar(file.on_one_thread, scale, top + BAR_HEIGHT, LIGHT);
        top += 2.0 * BAR_HEIGHT + GAP;
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="{NAME_WIDTH}" y="22" font-size="14">Times as fast as opt: <tspan fill="{DARK}">all cores</tspan> and <tspan fill="{LIGHT}">one thread</tspan></text>
{shapes}</svg>
"#
    )
}

fn name(name: &str, top: f64) -> String {
    let right = NAME_WIDTH - GAP;
    let baseline = top + ASCENT;
    format!("<text x=\"{right}\" y=\"{baseline}\" text-anchor=\"end\">{name}</text>\n")
}

/// A bar with its figure after it.
fn bar(speed: f64, scale: f64, top: f64, colour: &str) -> String {
    let length = (speed * scale).round();
    let height = BAR_HEIGHT - 1.0;
    let figure = NAME_WIDTH + length + GAP;
    let baseline = top + ASCENT;
    format!(
        r#"<rect x="{NAME_WIDTH}" y="{top}" width="{length}" height="{height}" fill="{colour}"/>
<text x="{figure}" y="{baseline}">{speed:.1}x</text>
"#
    )
}
