//! Streams overlap, so every time is a union. One pass in order of start finds which kinds of work ran when.

use parsers::traces::{Kind, Route, Work};

use super::Interval;

const KIND_COUNT: usize = 3 + Route::ALL.len();

/// The kinds of work that are running, a bit each.
pub type WorkKinds = usize;

pub const COMPUTE: WorkKinds = 1;
pub const COMMUNICATION: WorkKinds = 2;
const MEMSET: WorkKinds = 4;
const COPIES: WorkKinds = (1 << KIND_COUNT) - 8;

fn bit_of(kind: Kind) -> usize {
    match kind {
        Kind::Compute => 0,
        Kind::Communication => 1,
        Kind::Memset => 2,
        Kind::Copy(route) => 3 + route as usize,
    }
}

pub fn interval(work: &Work) -> Interval {
    Interval { start_ns: work.start_ns, end_ns: work.end_ns }
}

/// Cuts the time from the first start to the last end into stretches in which the same kinds of work run.
pub fn stretches(sorted: &[Work], mut visit: impl FnMut(Interval, WorkKinds)) {
    let whole = Interval::around(sorted.iter().map(interval));
    let (mut now_ns, mut busy_until_ns) = (whole.start_ns, [i64::MIN; KIND_COUNT]);
    for next in sorted.iter().map(Some).chain([None]) {
        let next_ns = next.map_or(whole.end_ns, |work| work.start_ns);
        while now_ns < next_ns {
            let (mut kinds, mut end_ns) = (0, next_ns);
            for (bit, &until_ns) in busy_until_ns.iter().enumerate() {
                if until_ns > now_ns {
                    (kinds, end_ns) = (kinds | 1 << bit, end_ns.min(until_ns));
                }
            }
            visit(Interval { start_ns: now_ns, end_ns }, kinds);
            now_ns = end_ns;
        }
        if let Some(work) = next {
            let until_ns = &mut busy_until_ns[bit_of(work.kind)];
            *until_ns = (*until_ns).max(work.end_ns);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub busy_ns: i64,
    pub idle_ns: i64,
    pub compute_ns: i64,
    pub communication_ns: i64,
    pub copy_ns: i64,
    pub memset_ns: i64,
    /// Two or more of compute, communication and copies ran.
    pub overlap_ns: i64,
    /// Communication with no compute beside it.
    pub exposed_communication_ns: i64,
    /// Copies with no compute or communication beside them.
    pub exposed_copy_ns: i64,
    /// Any work but copies.
    pub other_than_copy_ns: i64,
    pub copy_ns_by_route: [i64; Route::ALL.len()],
}

impl Totals {
    pub(super) fn of(sorted: &[Work]) -> Self {
        let mut times_ns = [0; 1 << KIND_COUNT];
        stretches(sorted, |stretch, kinds| times_ns[kinds] += stretch.length_ns());
        let sum = |counts: &dyn Fn(WorkKinds) -> bool| {
            times_ns.iter().enumerate().filter(|&(kinds, _)| counts(kinds)).map(|(_, time_ns)| time_ns).sum()
        };
        let time_ns = |any: WorkKinds, none: WorkKinds| sum(&|kinds| kinds & any != 0 && kinds & none == 0);
        let overlaps = |kinds| [COMPUTE, COMMUNICATION, COPIES].iter().filter(|&kind| kinds & kind != 0).count() > 1;
        Self {
            busy_ns: time_ns(!0, 0),
            idle_ns: times_ns[0],
            compute_ns: time_ns(COMPUTE, 0),
            communication_ns: time_ns(COMMUNICATION, 0),
            copy_ns: time_ns(COPIES, 0),
            memset_ns: time_ns(MEMSET, 0),
            overlap_ns: sum(&overlaps),
            exposed_communication_ns: time_ns(COMMUNICATION, COMPUTE),
            exposed_copy_ns: time_ns(COPIES, COMPUTE | COMMUNICATION),
            other_than_copy_ns: time_ns(!COPIES, 0),
            copy_ns_by_route: Route::ALL.map(|route| time_ns(1 << bit_of(Kind::Copy(route)), 0)),
        }
    }
}
