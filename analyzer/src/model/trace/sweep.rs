//! Streams overlap, so every time is a union. One pass in order of start finds which kinds of work ran when.

use parsers::traces::{Kind, Route, Work};

use super::Interval;

const LANE_COUNT: usize = 3 + Route::ALL.len();

/// The kinds of work that are running, a bit each.
pub type Lanes = usize;

pub const COMPUTE: Lanes = 1;
pub const COMMUNICATION: Lanes = 2;
const MEMSET: Lanes = 4;
const COPIES: Lanes = (1 << LANE_COUNT) - 8;

fn lane(kind: Kind) -> usize {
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

/// Cuts the time from the first start to the last end into stretches in which the same lanes are busy.
pub fn stretches(sorted: &[Work], mut visit: impl FnMut(Interval, Lanes)) {
    let whole = Interval::around(sorted.iter().map(interval));
    let (mut now_ns, mut busy_until_ns) = (whole.start_ns, [i64::MIN; LANE_COUNT]);
    for next in sorted.iter().map(Some).chain([None]) {
        let next_ns = next.map_or(whole.end_ns, |work| work.start_ns);
        while now_ns < next_ns {
            let (mut lanes, mut end_ns) = (0, next_ns);
            for (lane, &until_ns) in busy_until_ns.iter().enumerate() {
                if until_ns > now_ns {
                    (lanes, end_ns) = (lanes | 1 << lane, end_ns.min(until_ns));
                }
            }
            visit(Interval { start_ns: now_ns, end_ns }, lanes);
            now_ns = end_ns;
        }
        if let Some(work) = next {
            let until_ns = &mut busy_until_ns[lane(work.kind)];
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
        let mut times_ns = [0; 1 << LANE_COUNT];
        stretches(sorted, |stretch, lanes| times_ns[lanes] += stretch.length_ns());
        let sum = |counts: &dyn Fn(Lanes) -> bool| {
            times_ns.iter().enumerate().filter(|&(lanes, _)| counts(lanes)).map(|(_, time_ns)| time_ns).sum()
        };
        let time_ns = |any: Lanes, none: Lanes| sum(&|lanes| lanes & any != 0 && lanes & none == 0);
        let overlaps = |lanes| [COMPUTE, COMMUNICATION, COPIES].iter().filter(|&kind| lanes & kind != 0).count() > 1;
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
            copy_ns_by_route: Route::ALL.map(|route| time_ns(1 << lane(Kind::Copy(route)), 0)),
        }
    }
}
