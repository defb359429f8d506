use jiff::civil::date;
use perennial_ingest::Skip;

use crate::samples::{docx, epub, odt};
use crate::support::{PASSAGE_BYTES, holding, passages, read, text};

const PHRASE: &str = "Prune the 3*4 bed of pears_and_figs in <March>";

#[test]
fn every_format_gives_its_words_without_markup_and_under_their_heading() {
    let rest = "3*4 bed of pears_and_figs in &lt;March&gt;";
    let html = format!("<h2>Orchard</h2><p>Prune <b>the</b> {rest}</p>");
    let notebook = serde_json::json!({ "cells": [
        { "cell_type": "markdown", "source": ["## Orchard\n"] },
        { "cell_type": "code", "source": "print(task)", "outputs": [{ "text": [PHRASE] }] },
    ]});
    let word = format!(
        r#"<w:p><w:pPr><w:outlineLvl w:val="1"/></w:pPr><w:r><w:t>Orchard</w:t></w:r></w:p>
        <w:p><w:r><w:t xml:space="preserve">Prune </w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>the</w:t></w:r>
        <w:r><w:t xml:space="preserve"> {rest}</w:t></w:r></w:p>"#
    );
    let rich = br"{\rtf1\ansi\pard\outlinelevel1 Orchard\par\pard Prune {\b the} 3*4 bed of pears_and_figs in <March>\par}";
    let files = [
        ("会议.docx", docx(&word)),
        (
            "a.odt",
            odt(&format!(
                r#"<text:h text:outline-level="2">Orchard</text:h><text:p>Prune the {rest}</text:p>"#
            )),
        ),
        ("a.epub", epub(&html)),
        ("a.RTF", rich.to_vec()),
        ("saved-as.doc", rich.to_vec()),
        ("a.html", html.into_bytes()),
        ("a.ipynb", notebook.to_string().into_bytes()),
    ];
    for (name, bytes) in files {
        let document = read(name, bytes).unwrap_or_else(|skip| panic!("{name}: {skip}"));
        assert_eq!(Some(document.title.as_str()), name.split('.').next());
        assert_eq!(holding(&document.passages(PASSAGE_BYTES), PHRASE).heading, "Orchard", "{name}");
    }
}

#[test]
fn a_web_page_loses_its_scripts_and_menus_and_keeps_its_tables() {
    let rows: String = (1..=60).map(|row| format!("<tr><td>Tree {row}</td><td>{row} kg</td></tr>")).collect();
    let page = format!(
        "<title>Yield &amp; care</title><style>p {{ color: red }}</style><script>alert(1)</script><nav>Home</nav>
         <ul><li>Pears<ol><li>Conference</li></ol></li></ul><table><tr><th>Tree</th><th>Yield</th></tr>{rows}</table>"
    );
    let document = read("page.htm", page).unwrap();
    assert_eq!(document.title, "Yield & care");
    assert!(
        document.text.starts_with("- Pears\n  1. Conference\n\nTree | Yield\nTree 1 | 1 kg\n"),
        "{}",
        document.text
    );
    assert!(holding(&document.passages(PASSAGE_BYTES), "Tree 60 | 60 kg").text.starts_with("Tree | Yield\n"));
}

const MAIL: &str = "From: =?iso-8859-1?Q?M=FCller?= <m@example.org>\r\nSubject: Keys\r\n\
    Date: Tue, 5 Mar 2024 10:00:00 +0100\r\nContent-Type: multipart/mixed; boundary=cut\r\n\r\n\
    --cut\r\nContent-Type: text/html\r\n\r\n<p>They are under the <i>blue</i> pot.</p>\r\n\
    --cut\r\nContent-Disposition: attachment; filename=code.txt\r\nContent-Transfer-Encoding: base64\r\n\r\n\
    R2F0ZTogNDcxMQ==\r\n\
    --cut\r\nContent-Type: application/pdf\r\nContent-Disposition: attachment; filename=map.pdf\r\n\r\nnonsense\r\n\
    --cut--\r\n";

#[test]
fn mail_gives_its_sender_date_body_and_attachments() {
    let document = read("message.eml", MAIL).unwrap();
    assert_eq!((document.title.as_str(), document.date), ("Keys", Some(date(2024, 3, 5))));
    let passages = document.passages(PASSAGE_BYTES);
    assert!(holding(&passages, "under the blue pot").text.contains("From: Müller <m@example.org>"));
    assert_eq!(holding(&passages, "Gate: 4711").heading, "Attachment code.txt");
    assert!(document.warning.unwrap().starts_with("The attachment map.pdf was left out."));
}

#[test]
fn each_message_of_a_mailbox_has_its_own_heading_and_date() {
    let second = "Subject: Thanks\nDate: Thu, 7 Mar 2024 08:00:00 +0000\n\nFound them.\n";
    let mailbox =
        format!("From m Tue Mar  5 10:00:00 2024\n{MAIL}\nFrom n Thu Mar  7 08:00:00 2024\n{second}");
    let passages = passages("inbox.mbox", mailbox);
    assert_eq!(holding(&passages, "blue pot").date, Some(date(2024, 3, 5)));
    assert_eq!(holding(&passages, "Found them.").heading, "Thanks (2024-03-07)");
}

#[test]
fn a_notebook_leaves_out_its_plots() {
    let output =
        serde_json::json!({ "data": { "image/png": "iVBORw0K".repeat(99), "text/plain": ["0.93"] } });
    let notebook = serde_json::json!({ "cells": [{ "cell_type": "code", "source": ["# fit\n", "score()"], "outputs": [output] }] });
    assert_eq!(text("fit.ipynb", notebook.to_string()), "# fit\nscore()\n\n0.93");
}

#[test]
fn what_is_not_what_its_name_says_is_never_silently_empty() {
    let legacy = [b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".as_slice(), &[0; 600]].concat();
    let files: [(&str, &[u8]); 4] = [
        ("old.doc", &legacy),
        ("a.docx", b"PK\x03\x04 cut short"),
        ("a.epub", b"words"),
        ("a.ipynb", b"{\"cells\": ["),
    ];
    for (name, bytes) in files {
        assert!(matches!(read(name, bytes), Err(Skip::Malformed(_))), "{name}");
    }
    assert_eq!(read("blank.docx", docx("<w:p/>")), Err(Skip::Empty));
}

#[test]
fn nesting_past_a_limit_is_refused_by_name() {
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "deep" + &close.repeat(depth);
    let refusal = |name, bytes: Vec<u8>| read(name, bytes).unwrap_err().to_string();
    for depth in [600, 1_000_000] {
        assert!(refusal("a.html", nested("<div>", "</div>", depth).into()).contains("nested over 512 deep"));
    }
    assert!(refusal("a.docx", docx(&nested("<w:sdt>", "</w:sdt>", 300))).contains("256"));
    let forwarded = "Subject: Fwd\nContent-Type: message/rfc822\n\n".repeat(20) + "Subject: First\n\nHello";
    assert!(!text("a.eml", forwarded).contains("Hello"));
}
