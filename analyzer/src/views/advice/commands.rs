//! The plan as plain commands, for those who would rather see them than run a script.

use schema::host::DeviceId;

use super::{AdviceView, document::Document, rows::AssignmentRow, script::kernel_mask};
use crate::plan::assignments::Place;

/// Beyond this many lines nobody types them, so the guide shows only those of the first rank.
const MOST_LINES: usize = 40;

impl AdviceView<'_> {
    pub(super) fn write_commands(&self, page: &mut Document) {
        let all = self.commands(|_| true);
        if all.is_empty() {
            return;
        }
        page.heading(t_str!("By hand"));
        let differs =
            |device: Option<DeviceId>| self.assignments.iter().any(|row| row.is_change && row.device == device);
        let example = self.shares.iter().find(|share| differs(share.devices.first().copied()));
        match example.and_then(|share| Some((share, *share.devices.first()?))).filter(|_| all.len() > MOST_LINES) {
            Some((share, device)) => {
                page.paragraph(&t!(
                    "These are the commands for {rank}. `--device ID` gives another's, and the script has all.",
                    rank = share.label
                ));
                page.code(self.commands(|other| other == Some(device)));
            }
            None => {
                page.paragraph(t_str!(
                    "Unlike the script, these do not check that each id still means the same thread, and have no \
                     undo."
                ));
                page.code(all);
            }
        }
    }

    fn commands(&self, is_wanted: impl Fn(Option<DeviceId>) -> bool) -> Vec<String> {
        let mut lines = Vec::new();
        let mut rows: Vec<&AssignmentRow> = self.assignments.iter().filter(|row| is_wanted(row.device)).collect();
        rows.sort_by_key(|row| (row.device.is_none(), row.device, row.pid));
        for threads in
            rows.chunk_by(|one, next| one.pid == next.pid).filter(|rows| rows.iter().any(|row| row.is_change))
        {
            // One command gives most threads their mask; the driver's may sit in a process that is not ours.
            let main = threads.iter().find(|row| row.tid == row.pid && row.place != Place::Driver);
            let common = main.map(|main| threads.iter().find(|row| row.place == Place::Pool).unwrap_or(main));
            let whole =
                main.zip(common).map(|(main, row)| (format!("taskset -acp {} {}", row.cpus, row.pid), &main.name));
            let singles = threads.iter().filter(|row| common.is_none_or(|common| common.cpus != row.cpus));
            let singles = singles.map(|row| (format!("taskset -cp {} {}", row.cpus, row.tid), &row.name));
            lines.extend(whole.into_iter().chain(singles).map(|(command, name)| format!("{command:<40} # {name}")));
        }
        let settings = self.workqueues.iter().chain(&self.interrupts);
        for row in settings.filter(|row| row.is_applied && row.now != row.cpus && is_wanted(row.device)) {
            lines.push(match row.irq {
                Some(_) => format!("echo {} > {}_list   # {}", row.cpus, row.file, row.name),
                None => format!("echo {} > {}", kernel_mask(&row.cpus), row.file),
            });
        }
        lines
    }
}
