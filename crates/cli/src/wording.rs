//! Numbers, sources and tables, for people.

use assistant::chat::Source;
pub use assistant::format_count as count;

const EXCERPT_CHARACTERS: usize = 200;

pub fn on_or_off(switch: bool) -> &'static str {
    if switch { "on" } else { "off" }
}

/// An RFC 3339 time, in this machine's zone.
pub fn local_time(time: impl ToString) -> String {
    let local = |time: jiff::Timestamp| {
        time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    };
    time.to_string().parse().map_or_else(|_| time.to_string(), local)
}

/// The start of a text, on one line.
pub fn excerpt(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(EXCERPT_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Where a source is, in the form `path:line` that terminals and editors open.
pub fn place(source: &Source) -> String {
    match (&source.path, source.lines, source.page) {
        (Some(path), Some(lines), _) => format!("{}:{}", path.display(), lines.first),
        (Some(path), _, Some(page)) => format!("{}, page {page}", path.display()),
        (Some(path), ..) => path.display().to_string(),
        (None, ..) => source.date.map_or("You said".into(), |date| format!("You said, on {date}")),
    }
}

/// Rows in aligned columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table under a heading, or `when_empty` if there are no rows.
pub fn listing<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    when_empty: &str,
) -> String {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return when_empty.to_owned();
    }
    table([heading.map(String::from)].into_iter().chain(rows))
}
