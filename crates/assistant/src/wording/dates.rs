//! The days that a question is about.

use std::ops::{Range, RangeInclusive};

use jiff::civil::Date;
use jiff::{Span, ToSpan};

const MONTHS: &str = "january|february|march|april|may|june|july|august|september|october|november|december";
const WEEKDAYS: &str = "monday|tuesday|wednesday|thursday|friday|saturday|sunday";
const COUNTS: &str = "one|two|three|four|five|six|seven|eight|nine|ten";

/// Days named in a question, and where they are named.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Period {
    pub days: RangeInclusive<Date>,
    pub words: Range<usize>,
}

/// The first period that `text` names. One given without its year is the latest that has begun.
pub(crate) fn period(text: &str, today: Date) -> Option<Period> {
    let text = text.to_ascii_lowercase();
    calendar_day(&text, today).or_else(|| relative(&text, today)).or_else(|| calendar_month(&text, today))
}

pub(crate) fn is_calendar_word(word: &str) -> bool {
    MONTHS.split('|').chain(WEEKDAYS.split('|')).any(|known| known.eq_ignore_ascii_case(word))
}

fn position(list: &str, word: &str) -> Option<i8> {
    list.split('|').zip(1..).find(|(entry, _)| *entry == word).map(|(_, position)| position)
}

fn latest(year: Option<&str>, month: i8, day: i8, today: Date) -> Option<Date> {
    match year {
        Some(year) => Date::new(year.parse().ok()?, month, day).ok(),
        None => {
            (0..8).filter_map(|back| Date::new(today.year() - back, month, day).ok()).find(|d| *d <= today)
        }
    }
}

fn calendar_day(text: &str, today: Date) -> Option<Period> {
    let one_day = |day: Date, words| Some(Period { days: day..=day, words });
    if let Some(found) = pattern!(r"\b(?:on )?([0-9]{4}-[0-9]{2}-[0-9]{2})\b").captures(text) {
        return one_day(found[1].parse().ok()?, found.get_match().range());
    }
    const DAY: &str = "([0-9]{1,2})(?:st|nd|rd|th)?";
    let written = pattern!(
        r"\b(?:on )?(?:the )?(?:",
        DAY,
        " (?:of )?(",
        MONTHS,
        ")|(",
        MONTHS,
        ") ",
        DAY,
        r")\b(?:,? ?([0-9]{4}))?"
    );
    let found = written.captures(text)?;
    let group = |index| found.get(index).map(|group| group.as_str());
    let month = position(MONTHS, group(2).or(group(3))?)?;
    let day = group(1).or(group(4))?.parse().ok()?;
    one_day(latest(group(5), month, day, today)?, found.get_match().range())
}

fn calendar_month(text: &str, today: Date) -> Option<Period> {
    let found = pattern!(r"\b(?:in|during|last|of) (", MONTHS, r")\b(?:,? ([0-9]{4}))?").captures(text)?;
    let first = latest(found.get(2).map(|year| year.as_str()), position(MONTHS, &found[1])?, 1, today)?;
    Some(Period { days: first..=first.last_of_month(), words: found.get_match().range() })
}

fn relative(text: &str, today: Date) -> Option<Period> {
    const UNIT: &str = "(?<unit>day|week|month|year)s?";
    let back = |count: i32, unit: &str| today.checked_sub(length(count, unit)?).ok();
    let number = |word: &str| word.parse().ok().or(position(COUNTS, word).map(i32::from)).unwrap_or(1);
    let within = pattern!(
        r"\b(?:in |over |during )?the (?:last|past) (?<count>[0-9]{1,3} |(?:",
        COUNTS,
        ") )?",
        UNIT,
        r"\b"
    );
    let ago = pattern!(r"\b(?<count>[0-9]{1,3}|a|", COUNTS, ") ", UNIT, r" ago\b");
    let named =
        pattern!(r"\b(?:(?<which>this|last) ", UNIT, r"|(?<day>today|this morning|yesterday|last night))\b");
    let weekday = pattern!(r"\b(?:on|last) (", WEEKDAYS, r")\b");

    let (days, found) = if let Some(found) = within.captures(text) {
        let count = found.name("count").map_or(1, |count| number(count.as_str().trim()));
        (back(count, &found["unit"])?..=today, found)
    } else if let Some(found) = ago.captures(text) {
        (whole(&found["unit"], back(number(&found["count"]), &found["unit"])?)?, found)
    } else if let Some(found) = named.captures(text) {
        let unit = found.name("unit").map_or("day", |unit| unit.as_str());
        let current = found[0].starts_with("this") || &found[0] == "today";
        (whole(unit, back(i32::from(!current), unit)?)?, found)
    } else {
        let found = weekday.captures(text)?;
        let day = jiff::civil::Weekday::from_monday_one_offset(position(WEEKDAYS, &found[1])?).ok()?;
        (whole("day", today.nth_weekday(-1, day).ok()?)?, found)
    };
    Some(Period { days, words: found.get_match().range() })
}

fn length(count: i32, unit: &str) -> Option<Span> {
    let span = Span::new();
    match unit {
        "day" => span.try_days(count),
        "week" => span.try_weeks(count),
        "month" => span.try_months(count),
        _ => span.try_years(count),
    }
    .ok()
}

/// The calendar day, week (from Monday), month or year around `day`.
fn whole(unit: &str, day: Date) -> Option<RangeInclusive<Date>> {
    Some(match unit {
        "day" => day..=day,
        "week" => {
            let monday = day.checked_sub(day.weekday().to_monday_zero_offset().days()).ok()?;
            monday..=monday.checked_add(6.days()).ok()?
        }
        "month" => day.first_of_month()..=day.last_of_month(),
        _ => day.first_of_year()..=day.last_of_year(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_counted_from_today() {
        let wednesday = jiff::civil::date(2025, 3, 12);
        let cases = [
            ("What did I write last week about tiles?", Some("2025-03-03 2025-03-09")),
            ("and in the past 3 days?", Some("2025-03-09 2025-03-12")),
            ("Who rang yesterday?", Some("2025-03-11 2025-03-11")),
            ("What broke two months ago?", Some("2025-01-01 2025-01-31")),
            ("What did I cook on Friday?", Some("2025-03-07 2025-03-07")),
            ("Where was I in October?", Some("2024-10-01 2024-10-31")),
            ("What happened on 8 May, 2023?", Some("2023-05-08 2023-05-08")),
            ("Notes of February 29th", Some("2024-02-29 2024-02-29")),
            ("Notes of 2024-13-45", None),
            ("May I march on?", None),
        ];
        for (question, expected) in cases {
            let days = period(question, wednesday)
                .map(|found| format!("{} {}", found.days.start(), found.days.end()));
            assert_eq!(days.as_deref(), expected, "{question}");
        }
    }
}
