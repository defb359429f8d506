//! Saved web pages, without their scripts, styles and menus.

use std::sync::LazyLock;

use htmd::HtmlToMarkdown;
use htmd::options::{NestingDepthLimit, Options};
use regex::Regex;

use super::flatten::flattened;
use crate::clean::pattern;
use crate::{Document, Skip};

/// As deep as browsers go.
const MAX_DEPTH: usize = 512;
/// The parser takes time in the square of the depth before it can be measured, so tags are counted first.
/// Sloppy pages leave many unclosed, hence the margin.
const MAX_UNCLOSED: usize = 20 * MAX_DEPTH;

static TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<title>(.*?)</title>"));

static CONTAINER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)</?(?:div|section|article|blockquote|center|ul|ol|dl)[\s>]"));

pub(super) fn read(html: &str) -> Result<Document, Skip> {
    let mut open = CONTAINER.find_iter(html).scan(0_usize, |open, tag| {
        *open = if tag.as_str().starts_with("</") { open.saturating_sub(1) } else { *open + 1 };
        Some(*open)
    });
    if open.any(|open| open > MAX_UNCLOSED) {
        return Err(too_deep());
    }
    let title = TITLE.captures(html).and_then(|found| convert(&found[1]).ok()).unwrap_or_default();
    Ok(Document { title: title.text, ..convert(html)? })
}

fn convert(html: &str) -> Result<Document, Skip> {
    let options = Options {
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let unseen = vec!["title", "script", "style", "noscript", "template", "svg", "nav", "iframe"];
    let markdown = HtmlToMarkdown::builder().options(options).skip_tags(unseen).build().convert(html);
    Ok(flattened(&markdown.map_err(|_| too_deep())?))
}

fn too_deep() -> Skip {
    Skip::TooComplex(format!("elements are nested over {MAX_DEPTH} deep"))
}
