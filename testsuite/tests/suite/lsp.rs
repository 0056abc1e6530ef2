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
}

impl Client {
    fn open(text: &str, encodings: &[&str]) -> Self {
        let mut command = irpipe_command();
        command
            .arg("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, replies };
        client.ask(
            "initialize",
            json!({ "capabilities": { "general": { "positionEncodings": encodings } } }),
        );
        client.tell("initialized", json!({}));
        client.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": URI, "text": text } }),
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
        self.tell(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": URI }, "contentChanges": changes }),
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
        assert!(status.success() || std::thread::panicking());
    }
}

#[test]
fn a_fault_comes_with_its_places_and_goes_with_its_mend() {
    for (encodings, column) in [(&[][..], 20), (&["utf-8"], 23)] {
        for text in [PRICE.to_owned(), PRICE.replace('\n', "\r\n")] {
            let mut client = Client::open(&text, encodings);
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
