//! A `Cpus_allowed_list` that may have passed through a spreadsheet.

use schema::host::CpuSet;

use crate::cells::whole_number;

pub struct CpuList {
    pub cpus: CpuSet,
    /// A range was restored from a date.
    pub had_date: bool,
}

/// `None` unless the cell can mean only one list.
pub fn parse(cell: &str) -> Option<CpuList> {
    // Linux stops here. A larger number is a date's serial number, or a list that lost its commas.
    const MOST_CPUS: u32 = 8192;
    let mut ranges = Vec::new();
    let mut had_date = false;
    let mut lowest_next = 0;
    for part in cell.split(',').map(str::trim) {
        let plain = plain_range(part);
        had_date |= plain.is_none();
        let (first, last) = plain.or_else(|| range_behind_date(part))?;
        // The kernel's lists ascend. `8,1` is what a decimal comma leaves of `8,10`.
        if first < lowest_next || last < first || last >= MOST_CPUS {
            return None;
        }
        lowest_next = last + 1;
        ranges.push(first..=last);
    }
    Some(CpuList { cpus: ranges.into_iter().flatten().collect(), had_date })
}

fn plain_range(part: &str) -> Option<(u32, u32)> {
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    // The kernel pads no number, so `01-07` is a date, whose order is not known.
    let number = |text: &str| whole_number(text).filter(|&number| number == 0 || !text.starts_with('0'));
    Some((number(first)?, number(last)?))
}

/// Excel shows `1-7` as `7-Jan`, `01-Jul` or `1月7日`, by locale, and `8-47` as `Aug-47`. Each keeps both
/// numbers, and a range ascends, so the order is no guess. A date with a year as well could come from
/// either form, and is refused.
fn range_behind_date(part: &str) -> Option<(u32, u32)> {
    // Saved as GBK, each of the two characters is two undecodable bytes.
    const IN_GBK: &str = "\u{fffd}\u{fffd}";
    let chinese_date = |(month, day)| part.strip_suffix(day)?.split_once(month);
    let (one, other) = match [("月", "日"), (IN_GBK, IN_GBK)].into_iter().find_map(chinese_date) {
        Some((month, day)) => (month.parse().ok()?, day.parse().ok()?),
        None => {
            let (left, right) = part.split_once(['-', '.', ' '])?;
            let (left, right) = (left.trim(), right.trim());
            let pair =
                |month, number: &str| Some((month_number(month)?, number.parse().ok().filter(|_| number.len() <= 2)?));
            pair(left, right).or_else(|| pair(right, left))?
        }
    };
    (one != other && one > 0 && other > 0).then(|| (u32::min(one, other), u32::max(one, other)))
}

fn month_number(name: &str) -> Option<u32> {
    const ENGLISH: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const GERMAN: [&str; 12] = ["jan", "feb", "mrz", "apr", "mai", "jun", "jul", "aug", "sep", "okt", "nov", "dez"];
    let name = name.to_lowercase();
    ENGLISH.into_iter().zip(GERMAN).zip(1..).find(|((en, de), _)| name == *en || name == *de).map(|(_, number)| number)
}
