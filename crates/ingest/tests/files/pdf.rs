use perennial_ingest::Skip;

use crate::sample_pdf::{column, pdf};
use crate::support::{PASSAGE_BYTES, holding, passages, read, text};

const SCAN: &str = "q 612 0 0 792 0 0 cm /Picture Do Q\n";

fn page_about(subject: &str) -> String {
    let lines: Vec<_> = (1..=6)
        .map(|line| format!("Line {line} of this page is all about the {subject} and its care."))
        .collect();
    column(72, &lines)
}

#[test]
fn passages_name_their_page() {
    let passages = passages("garden.pdf", pdf(&["quince", "medlar", "walnut"].map(page_about)));
    for (page, subject) in (1..).zip(["quince", "medlar", "walnut"]) {
        assert_eq!(holding(&passages, subject).page, Some(page));
    }
    assert!(passages.iter().all(|passage| passage.lines.is_none()));
    assert!(!holding(&passages, "quince").text.contains("medlar"));
}

#[test]
fn a_long_book_keeps_every_page_and_its_number() {
    let pages: Vec<String> = (1..=300).map(|page| page_about(&format!("tree{page}x"))).collect();
    let passages = passages("book.pdf", pdf(&pages));
    for page in 1..=300 {
        assert_eq!(holding(&passages, &format!("tree{page}x")).page, Some(page));
    }
}

#[test]
fn a_two_column_paper_is_read_in_order_with_its_words_whole() {
    let filler = |side: &'static str| {
        (1..=24).map(move |line| format!("and the {side} column goes on with its line {line} here"))
    };
    let left: Vec<String> = [
        r"We describe a pump that is far more e\001-",
        r"cient than any o\001ce has, in short-",
        "and long-term use,",
    ]
    .map(String::from)
    .into_iter()
    .chain(filler("left"))
    .collect();
    let right: Vec<String> = filler("right").collect();
    let text = text("paper.pdf", pdf(&[column(54, &left) + &column(320, &right)]));
    assert!(text.contains("far more efficient than any office has, in short- and long-term use"), "{text}");
    assert!(text.rfind("left").unwrap() < text.find("right").unwrap(), "{text}");
}

#[test]
fn a_scan_is_refused_unless_it_has_been_through_ocr() {
    assert_eq!(read("scan.pdf", pdf(&[SCAN.into()])), Err(Skip::Scanned));
    let invisible = page_about("lease").replace("BT", "BT 3 Tr");
    assert!(text("scan.pdf", pdf(&[format!("{SCAN}{invisible}")])).contains("all about the lease"));
}

#[test]
fn a_scanned_page_among_others_is_named() {
    let document =
        read("mixed.pdf", pdf(&[page_about("quince"), SCAN.into(), page_about("walnut")])).unwrap();
    assert_eq!(document.warning.as_deref(), Some("No text was found on 1 of its 3 pages (2)."));
    assert_eq!(holding(&document.passages(PASSAGE_BYTES), "walnut").page, Some(3));
}

#[test]
fn a_locked_or_damaged_pdf_says_so() {
    let check = "ab".repeat(32);
    let lock = format!("<< /Filter /Standard /V 1 /R 2 /P -4 /O <{check}> /U <{check}> >>");
    let open = String::from_utf8(pdf(&[page_about("safe"), String::new()])).unwrap();
    // The last object, whose size moves no other, becomes the lock.
    let locked = open
        .replace("<<  /Length 0 >>\nstream\n\nendstream\nendobj\n", &format!("{lock}\nendobj\n"))
        .replace("/Root 1 0 R", "/Root 1 0 R /Encrypt 8 0 R /ID [<01> <01>]");
    let (body, _) = locked.rsplit_once("startxref").unwrap();
    let locked = format!("{body}startxref\n{}\n%%EOF\n", body.find("xref").unwrap());
    assert_eq!(read("locked.pdf", locked), Err(Skip::Locked));
    assert!(matches!(read("cut.pdf", &pdf(&[page_about("saw")])[..60]), Err(Skip::Malformed(_))));
}

#[test]
fn a_pdf_is_known_under_any_name() {
    assert!(text("download", pdf(&[page_about("quince")])).contains("about the quince"));
}
