//! Documents through the real parser process.

#[path = "../crates/ingest/tests/files/sample_pdf.rs"]
mod sample_pdf;

use serde_json::Value;

use self::sample_pdf::{column, pdf};
use crate::support::Sandbox;

/// Pages of `lines` lines that all say the same, but for the last page.
fn book(pages: usize, lines: usize) -> Vec<u8> {
    let page = |line: &str| column(72, &vec![line; lines]);
    let mut pages = vec![page("the orchard is quiet in winter and the trees are at rest,"); pages - 1];
    pages.push(page("the key of the shed hangs behind the barometer,"));
    pdf(&pages)
}

fn reasons(report: &Value) -> Vec<&str> {
    report["skipped"].as_array().unwrap().iter().map(|skipped| skipped["reason"].as_str().unwrap()).collect()
}

#[test]
fn extract_prints_a_document_or_says_why_not() {
    let sandbox = Sandbox::empty();
    sandbox.write("book.pdf", book(2, 4));
    assert!(
        sandbox.json(&["extract", "book.pdf"])["text"].as_str().unwrap().contains("behind the barometer")
    );
    sandbox.write("scan.pdf", pdf(&["/Picture Do".into()]));
    sandbox.refuses(&["extract", "scan.pdf"], &["scan.pdf", "OCR"]);
    sandbox.refuses(&["extract", "missing.pdf"], &["missing.pdf", "does not exist"]);
}

#[test]
fn a_parser_past_its_time_or_memory_costs_one_file_now_and_at_the_next_launch() {
    let limits = [("library.parser_seconds", "0.001"), ("library.parser_megabytes", "8")];
    for (limit, value) in limits.into_iter().take(if cfg!(target_os = "linux") { 2 } else { 1 }) {
        let sandbox = Sandbox::empty();
        sandbox.write("notes/book.pdf", book(500, 50));
        sandbox.write("notes/plan.md", "Renew the passport.");
        sandbox.json(&["config", limit, value]);
        let (first, second) = (sandbox.json(&["add", "notes"]), sandbox.json(&["sync"]));
        assert_eq!((&first["indexed"], &second["unchanged"]), (&1.into(), &1.into()));
        assert!(reasons(&first).len() == 1 && reasons(&first)[0].contains(limit), "{first}");
        assert_eq!(reasons(&first), reasons(&second));
    }
}

#[test]
fn twenty_long_pdfs_are_read_with_progress_and_cited_by_page() {
    let sandbox = Sandbox::with_miniature();
    sandbox.json(&["config", "learning.enabled", "false"]);
    std::fs::create_dir(sandbox.path("notes")).unwrap();
    sandbox.json(&["add", "notes"]);
    // Copies of one book share their vectors, which keeps the test short.
    let book = book(500, 4);
    for shelf in 0..20 {
        sandbox.write(&format!("notes/{shelf}/book.pdf"), &book);
    }
    let watch = sandbox.start(&["--json", "watch"]);
    for done in [1..20, 20..21] {
        let is_reading = |progress: &Value| progress["stage"] == "reading" && progress["total"] == 20;
        let count = |progress: &Value| progress["done"].as_u64().unwrap();
        watch.wait_for(|event| is_reading(&event["data"]) && done.contains(&count(&event["data"])));
    }
    watch.interrupt();
    assert_eq!(sandbox.json(&["search", "barometer"])[0]["page"], 500);
}
