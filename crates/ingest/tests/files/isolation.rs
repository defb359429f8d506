//! Parsers that misbehave, played by the shell. The real one is tested through the `perennial` program.

use std::process::Command;

use perennial_ingest::{Limits, Reader, Skip};

use crate::support::{LIMITS, content};

fn reader(script: &str, parser_seconds: f64) -> Reader {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Reader::with_parser(Limits { parser_seconds, ..LIMITS }, command)
}

#[test]
fn a_crash_costs_one_file_and_the_next_gets_a_new_parser() {
    let folder = tempfile::tempdir().unwrap();
    let crashed = folder.path().join("crashed");
    let reply = r#"printf 'noise\n\036{"Err":"Locked"}\n'"#;
    let script =
        format!("read request; [ -e {crashed:?} ] || {{ touch {crashed:?}; kill -SEGV $$; }}; {reply}");
    let (mut reader, pdf) = (reader(&script, 60.0), content("a.pdf", "%PDF-").unwrap());
    assert_eq!(reader.read(&pdf, &|| false), Err(Skip::Crash(2048.0)));
    assert_eq!(reader.read(&pdf, &|| false), Err(Skip::Locked));
}

#[test]
fn a_parser_that_hangs_without_reading_is_stopped() {
    let larger_than_a_pipe = content("a.pdf", "%PDF-".repeat(200_000)).unwrap();
    assert_eq!(reader("exec sleep 600", 0.2).read(&larger_than_a_pipe, &|| false), Err(Skip::Timeout(0.2)));
    assert_eq!(reader("exec sleep 600", 600.0).read(&larger_than_a_pipe, &|| true), Err(Skip::Interrupted));
}

#[test]
fn text_needs_no_parser() {
    let document = reader("exit 1", 60.0).read(&content("a.md", "Rain.").unwrap(), &|| false);
    assert_eq!(document.unwrap().text, "Rain.");
}
