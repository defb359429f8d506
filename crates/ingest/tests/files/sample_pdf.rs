//! Small PDFs, written by hand.

/// A page's content: lines of 10-point text down from (`x`, 740). `\001` is the ligature ffi.
pub fn column(x: u32, lines: &[impl AsRef<str>]) -> String {
    let shown: String = lines.iter().map(|line| format!("({}) Tj T*\n", line.as_ref())).collect();
    format!("BT /F 10 Tf 12 TL {x} 740 Td\n{shown}ET\n")
}

/// In a page's content, `/Picture Do` draws a picture.
pub fn pdf(pages: &[String]) -> Vec<u8> {
    let stream = |entries: &str, data: &str| {
        format!("<< {entries} /Length {} >>\nstream\n{data}\nendstream", data.len())
    };
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica
            /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /ffi] >> >>"
            .to_owned(),
        stream(
            "/Type /XObject /Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8",
            "x",
        ),
    ];
    for content in pages {
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {} 0 R
                /Resources << /Font << /F 3 0 R >> /XObject << /Picture 4 0 R >> >> >>",
            objects.len() + 2
        ));
        objects.push(stream("", content));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    let end = format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n");
    format!("{file}xref\n0 {size}\n{table}{end}").into_bytes()
}
