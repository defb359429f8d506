//! Jupyter notebooks: prose, code and printed results, without plots.

use serde_json::Value;

use super::flatten::flatten_into;
use crate::clean::clean;
use crate::document::Block;
use crate::{Document, Skip};

/// What a cell prints beyond this is a training log or a data dump.
const MAX_OUTPUT_BYTES: usize = 4000;

pub(super) fn read(json: &str) -> Result<Document, Skip> {
    let notebook: Value = serde_json::from_str(json).map_err(|error| Skip::Malformed(error.to_string()))?;
    // Format 3 kept its cells in worksheets, and called code `input`.
    let cells = notebook["cells"].as_array().or_else(|| notebook["worksheets"][0]["cells"].as_array());
    let mut document = Document { title: joined(&notebook["metadata"]["title"]), ..Document::default() };
    for cell in cells.ok_or_else(|| Skip::Malformed("it has no cells".into()))? {
        let source = joined(&cell["source"]) + &joined(&cell["input"]);
        if cell["cell_type"] == "markdown" {
            flatten_into(&mut document, &source);
            continue;
        }
        add_block(&mut document, &source);
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let printed =
                [&output["text"], &output["data"]["text/plain"], &output["evalue"]].map(joined).concat();
            add_block(&mut document, &printed[..printed.floor_char_boundary(MAX_OUTPUT_BYTES)]);
        }
    }
    Ok(document)
}

fn add_block(document: &mut Document, text: &str) {
    let text = clean(text);
    if !text.trim().is_empty() {
        document.break_paragraph();
        let start = document.text.len();
        document.text.push_str(text.trim_end());
        document.blocks.push(Block { range: start..document.text.len(), header: None });
    }
}

/// Text is stored as one string, or as a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
