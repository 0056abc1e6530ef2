//! The page of `-report`, opened from a file in Chromium at 1280 by 720. The steps are scripts over `probe.js`.

use std::fs;
use std::process::Command;

use crate::failures::{GALLERY, irpipe_in, read};
use crate::plugins::load;
use crate::support::run;
use crate::watching::AWKWARD;

/// The two loads look alike, and only the second survives `mem2reg`.
const SLOTS: &str = "
    define i32 @first(ptr %0) {
      %2 = alloca i32
      store i32 1, ptr %2
      %3 = load i32, ptr %2
      %4 = load i32, ptr %0
      %5 = add i32 %3, %4
      ret i32 %5
    }
    define void @second() {
      ret void
    }";

/// What `steps` note of the page that irpipe writes for these arguments.
fn probe(arguments: &[&str], input: &str, steps: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    irpipe_in(
        folder.path(),
        &[arguments, &["-report=page.html"]].concat(),
        input,
    );
    let page = read(folder.path(), "page.html");
    let tools = include_str!("probe.js");
    let path = folder.path().join("page.html");
    fs::write(
        &path,
        format!("{page}<script>{tools}probe(() => {{ {steps} }});</script>"),
    )
    .unwrap();

    let is_root = run(Command::new("id").arg("-u"), "").success() == "0\n";
    let mut browser = Command::new("chromium");
    browser
        .args([
            "--headless",
            "--disable-background-networking",
            "--window-size=1280,720",
            "--dump-dom",
        ])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!(
            "--user-data-dir={}/profile",
            folder.path().display()
        ))
        .arg(format!("file://{}", path.display()));
    let dom = run(&mut browser, "").success();
    let (_, notes) = dom.rsplit_once("<output>").expect("the page ran");
    notes.split_once("</output>").unwrap().0.into()
}

/// A function of many blocks, in three of which `dce` finds something to erase.
fn large_function(blocks: usize) -> String {
    let block = |number: usize| {
        let next = number + 1;
        let unused = if number % (blocks / 3) == blocks / 6 {
            format!("%unused{number} = mul i32 %x, 3")
        } else {
            String::new()
        };
        format!(
            "b{number}:\n{unused}\n%c{number} = icmp eq i32 %x, {number}\nbr i1 %c{number}, label %done, label %b{next}\n"
        )
    };
    let middle = String::from_iter((0..blocks).map(block));
    format!(
        "define i32 @large(i32 %x) {{\nentry:\n%early = add i32 %x, 1\n%slot = alloca i8\nbr label %b0\n{middle}\
         b{blocks}:\nbr label %done\ndone:\nret i32 %early\n}}"
    )
}

#[test]
#[ignore = "needs Chromium"]
fn finds_functions() {
    let steps = r##"
        for (const name of ["@second", "@first", "@second"]) {
          type("#search", `${name.slice(1)} `);
          pick("#functions", name);
          note(`picked ${name}`, [texts("#function"), texts(".line")[0]]);
        }
        visit("#function=first");
        note("without its @", texts("#function"));
        visit("#function=@third");
        note("an unknown name", [texts("#message"), all(".line").some(isInView)]);

        type("#search", "");
        const visits = history.length;
        for (const name of ["@first", "@second"]) {
          press(all("#functions")[0], "ArrowDown");
          pick("#functions", name);
        }
        note("after arrow keys", [history.length - visits, location.hash]);"##;
    insta::assert_snapshot!(probe(&["-passes=mem2reg"], SLOTS, steps));
}

#[test]
#[ignore = "needs Chromium"]
fn follows_a_value_by_its_identity_and_marks_a_guess() {
    let steps = r##"
        const marked = (selector) => all(selector).map((name) => name.parentElement.textContent.trim());
        cell(1, "%2 = load").querySelector("span").click();
        note("followed", marked(".followed:not(.guess)"));
        note("guessed", marked(".guess"));
        note("message", texts("#message"));"##;
    let passes = "-passes=mem2reg,exec<sed s/add/sub/>";
    insta::assert_snapshot!(probe(&[passes], SLOTS, steps));
}

/// The manager compacts a body of which most has been erased, and that gives its values new handles.
#[test]
#[ignore = "needs Chromium"]
fn identity_outlasts_compaction() {
    let stores = "store i32 1, ptr %slot\n".repeat(1000);
    let input = format!(
        "define i32 @f(i32 %x) {{\nentry:\n%slot = alloca i32\n{stores}%0 = add i32 %x, 1\n%1 = add i32 %x, 1\nret i32 %1\n}}"
    );
    let steps = r##"
        visit("#function=@f&value=%250&after=2");
        note("followed", all(".followed:not(.guess)").map((name) => name.textContent));"##;
    assert_eq!(
        probe(&["-passes=mem2reg,dce"], &input, steps),
        "followed: %1 | %1 | %0 | %1 | %1 | %0\n"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn finds_its_way_in_a_large_function() {
    let steps = r##"
        const lineOf = (position) => all(`.current [data-position="${position}"]`)[0];
        pick("#pass", "dce");
        note("folds", texts(".fold"));
        for (const key of ["n", "n", "p"]) {
          press(document.body, key);
          note(key, [texts("#count"), lineOf(1).textContent, lineOf(0).textContent, isInView(lineOf(1))]);
        }
        all("#fold")[0].click();
        note("unfolded", [all(".fold").length, all(".row").length < 200]);

        press(type("#value", "done"), "Enter");
        const use = cell(2, "ret").querySelector("span");
        use.focus();
        press(document.activeElement, "Enter");
        note("followed by keyboard", [isInView(cell(0, "%early =")), location.hash]);
        const link = location.hash;
        visit("#function=@large&value=%25c2000&after=0");
        visit(link);
        note("from the link", [isInView(cell(0, "%early =")), texts(".followed").slice(0, 3)]);

        const header = () => cell(0, "define");
        const before = header().clientWidth;
        all('[data-action="widen"]')[0].click();
        note("widened", [header().clientWidth > before, header().scrollWidth <= header().clientWidth]);"##;
    let input = large_function(3000).replace(
        "(i32 %x)",
        "(i32 %x, i64 %a_parameter_that_makes_the_line_long)",
    );
    insta::assert_snapshot!(probe(&["-passes=mem2reg,dce"], &input, steps));
}

#[test]
#[ignore = "needs Chromium"]
fn opens_a_large_graph_at_its_entry() {
    let steps = r##"
        all('[data-action="CFG"]')[0].click();
        const entry = all(".block")[0];
        note("entry", [entry.dataset.name, isInView(entry)]);
        note("labels", [...new Set(texts(".edge text"))].sort());
        const width = () => entry.getBoundingClientRect().width;
        const before = width();
        all("#zoom-in")[0].click();
        note("zoomed in", width() > before);
        all("#zoom-fit")[0].click();
        note("fits", all("#canvas")[0].scrollHeight <= all("#canvas")[0].clientHeight);"##;
    insta::assert_snapshot!(probe(&["-passes=dce"], &large_function(300), steps));
}

#[test]
#[ignore = "needs Chromium"]
fn shows_where_a_run_failed() {
    let steps = r##"
        note("opens at", [texts("#function"), texts(".broken"), all(".broken").every(isInView)]);
        note("path", texts(".block.bypass text"));
        note("definition", texts(".definition text"));
        for (const option of all("#functions option")) {
          pick("#functions", option.text);
          note(option.text, [option.className, texts("h3.failed > span, h3.failed.unchanged"), texts(".broken")]);
        }"##;
    let notes = ["thread-jumps", "copy-early", "give-up"].map(|pass| {
        let passes = format!("-passes=mem2reg,dce,{pass}");
        format!(
            "{pass}\n{}",
            probe(&[&load("faulty"), &passes], GALLERY, steps)
        )
    });
    insta::assert_snapshot!(notes.join("\n"));
}

#[test]
#[ignore = "needs Chromium"]
fn names_a_change_of_attributes() {
    let input = "define void @f() cold \"key\"=\"a b\" {\nret void\n}";
    let notes = probe(
        &["-passes=exec<sed s/cold/nounwind/>"],
        input,
        r#"note("changed", texts(".added mark"));"#,
    );
    assert_eq!(notes, "changed: +nounwind −cold\n");
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text() {
    let steps = r##"
        all('[data-action="CFG"]')[0].click();
        cell(0, "ret").querySelector("span").click();
        note("function", texts("#function"));
        note("blocks", texts(".block text"));
        note("followed", texts(".followed"));
        note("images", document.images.length);"##;
    insta::assert_snapshot!(probe(&["-passes=dce"], AWKWARD, steps));
}
