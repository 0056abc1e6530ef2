//! `irpipe lsp`, with a client of our own and with Neovim.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{irpipe_command, run};

const URI: &str = "file:///price.ll";

/// The comment makes the columns of line 9 depend on what they count.
const PRICE: &str = r#"%Cart = type { i32 }
@rate = global i32 15 ; not @_Z5priceb
define i32 @_Z5priceb(i1 %member, ptr byval(%Cart) %cart) {
  br i1 %member, label %cheap, label %done
cheap:
  %1 = load i32, ptr @rate
  %reduced = sub i32 100, %1
  br label %done
done:
  /* 𝄞é */ ret i32 %reduced
}
define i32 @other(i32 %reduced) {
  ret i32 %reduced
}
"#;

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    /// How many edits it has sent.
    version: u32,
    expected_status: i32,
}

impl Client {
    fn open(text: &str, encodings: &[&str]) -> Self {
        let mut command = irpipe_command();
        command
            .args(["lsp", "--stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self {
            server,
            replies,
            version: 0,
            expected_status: 0,
        };
        client.ask(
            "initialize",
            json!({ "capabilities": { "general": { "positionEncodings": encodings } } }),
        );
        client.tell("initialized", json!({}));
        client.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": URI, "version": 0, "text": text } }),
        );
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let text = message.to_string();
        let stdin = self.server.stdin.as_mut().unwrap();
        write!(stdin, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert_ne!(
                self.replies.read_line(&mut header).unwrap(),
                0,
                "the server has gone"
            );
        }
        let length = header.split_whitespace().nth(1).unwrap().parse().unwrap();
        serde_json::from_reader(self.replies.by_ref().take(length)).unwrap()
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": 1, "method": method, "params": params }));
        let mut messages = std::iter::repeat_with(|| self.receive());
        messages.find(|it| it.get("id").is_some()).unwrap()["result"].take()
    }

    fn ask_at(&mut self, method: &str, line: u32, character: u32) -> Value {
        let position = json!({ "line": line, "character": character });
        self.ask(
            &format!("textDocument/{method}"),
            json!({ "textDocument": { "uri": URI }, "position": position }),
        )
    }

    /// The line of each place in the answer.
    fn lines(&mut self, method: &str, line: u32, character: u32) -> Vec<u64> {
        let places = self.ask_at(method, line, character);
        let line_of = |place: &Value| place["range"]["start"]["line"].as_u64().unwrap();
        places.as_array().unwrap().iter().map(line_of).collect()
    }

    fn edit(&mut self, line: u32, columns: [u32; 2], text: &str) {
        let [start, end] = columns.map(|character| json!({ "line": line, "character": character }));
        let changes = json!([{ "range": { "start": start, "end": end }, "text": text }]);
        self.version += 1;
        let document = json!({ "uri": URI, "version": self.version });
        self.tell(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": changes }),
        );
    }

    fn diagnostics(&mut self) -> Value {
        self.receive()["params"]["diagnostics"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let status = self.server.wait().unwrap();
        assert!(status.code() == Some(self.expected_status) || std::thread::panicking());
    }
}

#[test]
fn a_fault_comes_with_its_places_and_goes_with_its_mend() {
    for (encodings, column) in [(&[][..], 20), (&["utf-8"], 23)] {
        let as_on_windows = format!("\u{feff}{}", PRICE.replace('\n', "\r\n"));
        for text in [PRICE, &as_on_windows] {
            let mut client = Client::open(text, encodings);
            let fault = client.diagnostics()[0].take();
            assert_eq!(fault["code"], "dominance");
            assert_eq!(
                fault["range"]["start"],
                json!({ "line": 9, "character": column })
            );
            assert_eq!(
                fault["relatedInformation"][0]["location"]["range"]["start"]["line"],
                6
            );
            assert!(
                fault["message"]
                    .as_str()
                    .unwrap()
                    .contains("help: merge it with a phi")
            );
            client.edit(9, [column, column + 8], "0");
            assert_eq!(client.diagnostics(), json!([]));
        }
    }
}

#[test]
fn names_are_followed_also_in_half_typed_text() {
    let mut client = Client::open(PRICE, &[]);
    client.diagnostics();
    client.edit(7, [2, 99], "%new = call i32 @\"unfinished");
    assert_eq!(client.diagnostics()[0]["severity"], 1);
    assert_eq!(client.lines("definition", 9, 22), [6]);
    assert_eq!(client.lines("references", 9, 22), [6, 9]);
    assert_eq!(client.lines("definition", 12, 12), [11]);
    assert_eq!(client.lines("definition", 3, 25), [4]);
    assert_eq!(client.lines("definition", 2, 46), [0]);
    assert_eq!(client.lines("references", 1, 1), [1, 5]);
    assert_eq!(client.lines("references", 2, 13), [2]);
    assert_eq!(client.ask_at("definition", 99, 0), Value::Null);

    let mut hover = |line, column| client.ask_at("hover", line, column)["contents"]["value"].take();
    assert_eq!(hover(2, 13), "@_Z5priceb: i32 (i1, ptr)\nprice(bool)");
    assert_eq!(hover(6, 27), "%1: i32");
    let outline = client.ask_at("documentSymbol", 0, 0);
    let names = outline
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), ["@rate", "price(bool)", "@other"]);
}

/// Laid out by hand: it skips numbers, wraps a header, and has a function on one line.
const BY_HAND: &str = r#"%Pair = type { i8, i8 }
define i64 @"\01wide"(i8 %3, ; the first
                      ptr byval(%Pair) %7) #0 {
  %10 = zext i8 %3 to i16 /* not %7 */
  %20 = load i64, ptr %7, !note !0
  ret i64 %20
}
define i1 @short(i8 %a) { %b = icmp eq i8 %a, 0  ret i1 %b }
@0 = global i8 1
attributes #0 = { nounwind }
!0 = !{!"text"}
"#;

#[test]
fn understands_text_that_is_laid_out_by_hand() {
    // The first question comes before any diagnostics have.
    let mut client = Client::open(BY_HAND, &[]);
    let mut hover = |line, column| client.ask_at("hover", line, column)["contents"]["value"].take();
    assert_eq!(hover(3, 3), "%10: i16");
    assert_eq!(hover(3, 17), "%3: i8");
    assert_eq!(hover(4, 23), "%7: ptr");
    assert_eq!(hover(1, 13), r"@\01wide: i64 (i8, ptr)");
    assert_eq!(hover(2, 34), "%Pair = type { i8, i8 }");
    assert_eq!(hover(2, 44), "attributes #0 = { nounwind }");
    assert_eq!(hover(4, 33), r#"!0 = !{!"text"}"#);
    assert_eq!(hover(8, 1), "@0 = global i8 1");
    assert_eq!(client.lines("references", 4, 23), [2, 4]);
    assert_eq!(client.lines("definition", 4, 23), [2]);
    assert_eq!(client.lines("definition", 7, 43), [7]);
    assert_eq!(client.lines("definition", 7, 57), [7]);

    let outline = client.ask_at("documentSymbol", 0, 0);
    let last_lines = [0, 1, 2].map(|symbol| outline[symbol]["range"]["end"]["line"].clone());
    assert_eq!(last_lines, [6, 7, 8]);
}

const COMMENTED: &str = r#"@text = constant [2 x i8] c"/*" ; /* opens nothing
/* an old version, é:
define i8 @f(i8 %x) {
  ret i8 %x
}
*/
/* new */ define i8 @f(i8 %x /* ; first */,
                       /* the second,
                          unlike %x */
                       i8 %y) {
  %sum /* of both */ = add i8 %x, %y /*
  %sum = call i8 @f()
} */
  ret i8 %sum
}
"#;

#[test]
fn comments_between_slashes_and_stars_are_skipped() {
    let mut client = Client::open(COMMENTED, &[]);
    assert_eq!(client.lines("references", 6, 21), [6]);
    assert_eq!(client.lines("references", 10, 31), [6, 10]);
    assert_eq!(client.lines("definition", 10, 31), [6]);
    assert_eq!(client.lines("definition", 10, 35), [9]);
    assert_eq!(client.lines("definition", 13, 10), [10]);
    assert_eq!(client.ask_at("definition", 3, 10), Value::Null);
    assert_eq!(
        client.ask_at("hover", 10, 35)["contents"]["value"],
        "%y: i8"
    );
    let outline = client.ask_at("documentSymbol", 0, 0);
    assert_eq!(outline.as_array().unwrap().len(), 2);
    assert_eq!(outline[1]["range"]["end"]["line"], 14);

    // An edit changes what is a comment on other lines too.
    client.edit(1, [0, 2], ";");
    assert_eq!(client.lines("definition", 3, 10), [2]);
    // One that is still open hides only its line.
    client.edit(12, [0, 4], "");
    assert_eq!(client.lines("references", 13, 10), [10, 11, 13]);
}

#[test]
fn a_burst_of_keys_is_not_checked_key_by_key() {
    const KEYS: u32 = 200;
    let mut client = Client::open(PRICE, &[]);
    client.diagnostics();
    for _ in 0..KEYS {
        client.edit(0, [0, 0], " ");
    }
    let versions = std::iter::repeat_with(|| client.receive()["params"]["version"].take());
    let early_checks = versions.take_while(|version| version != KEYS).count();
    // A busy machine may hold the client up now and then.
    assert!(early_checks < 100, "{early_checks}");
}

#[test]
fn a_flood_of_faults_ends_in_a_count() {
    let function =
        |number| format!("define i8 @f{number}() {{\n%x = add i8 %x, 1\nret i8 %x\n}}\n");
    let mut client = Client::open(&String::from_iter((0..250).map(function)), &[]);
    let all = client.diagnostics();
    let last = all.as_array().unwrap().last().unwrap();
    let message = last["message"].as_str().unwrap();
    assert!(message.ends_with("49 more are not shown"), "{message}");
}

#[test]
fn ends_as_the_protocol_says() {
    let mut client = Client::open(PRICE, &[]);
    client.ask("shutdown", Value::Null);
    client.tell("$/cancelRequest", json!({ "id": 1 }));
    client.send(json!({ "id": 2, "method": "textDocument/hover" }));
    assert_eq!(client.receive()["error"]["code"], -32600);
    client.tell("exit", Value::Null);

    let mut hasty = Client::open(PRICE, &[]);
    hasty.tell("exit", Value::Null);
    hasty.expected_status = 1;
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_shows_the_fault() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("price.ll"), PRICE).unwrap();
    let steps = [
        "lua vim.lsp.buf_attach_client(0, vim.lsp.start_client { cmd = { vim.env.IRPIPE, 'lsp' } })",
        "lua vim.wait(30000, function() return #vim.diagnostic.get(0) > 0 end)",
        "lua local it = vim.diagnostic.get(0)[1]; io.write(it.lnum, ' ', it.col, ' ', it.code)",
        "quit",
    ];
    let mut editor = Command::new("nvim");
    editor
        .args(["--headless", "--clean", "price.ll"])
        .args(steps.map(|step| format!("+{step}")));
    editor
        .current_dir(&folder)
        .env("IRPIPE", irpipe_command().get_program());
    // Neovim counts its own columns in bytes.
    assert_eq!(
        run(editor.env("XDG_CACHE_HOME", folder.path()), "").success(),
        "9 23 dominance"
    );
}
