//! The day that a file name or a heading states. Forms such as 01/02/2024 are ambiguous, and state none.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use crate::clean::pattern;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let year = "(?<year>(?:19|20)[0-9]{2})";
    let month =
        format!(r"(?<month>{})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?", MONTHS.join("|"));
    let day = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?";
    [
        format!(r"(?:^|[^0-9]){year}[-_./\\ ]?(?<month>[0-9]{{2}})[-_./\\ ]?(?<day>[0-9]{{2}})"),
        format!(r"(?i-u)(?:^|[ (_-]){day}\.?[-_ ]{month},?[-_ ]{year}"),
        format!(r"(?i-u)\b{month}[-_ ]{day},?[-_ ]{year}"),
    ]
    .map(|form| pattern(&form))
});

pub(crate) fn stated_in(text: &str) -> Option<Date> {
    FORMS.iter().find_map(|form| {
        let found = form.captures(text)?;
        let named = MONTHS.iter().zip(1..).find(|(name, _)| name.eq_ignore_ascii_case(&found["month"]));
        let month = named.map(|(_, number)| number).or_else(|| found["month"].parse().ok())?;
        Date::new(found["year"].parse().ok()?, month, found["day"].parse().ok()?).ok()
    })
}
