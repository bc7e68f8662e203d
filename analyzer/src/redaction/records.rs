//! The header, and the small records. Every field is named, so that a new one cannot be copied unseen.

use schema::bundle::{Ending, Header, Mark, Notice, StepSource};

use super::{
    pseudonyms::Pseudonyms,
    vocabulary::{MARKS, NOTICES, is_short_number},
};
use crate::{
    model::pace::{step_name_order, trial_side},
    replay::marks::series_of,
};

/// The label by which a bundle says what it is.
const REDACTED: &str = "redacted";

pub fn is_redacted(header: &Header) -> bool {
    header.labels.iter().any(|(key, _)| key == REDACTED)
}

impl Pseudonyms {
    pub fn header(&self, header: &Header) -> Header {
        let host = self.container_id(&header.host).unwrap_or_else(|| self.name(&header.host));
        let labels = header.labels.iter().filter(|(key, _)| key != REDACTED);
        let labels = labels.map(|(key, value)| (self.name(key), self.name(value)));
        Header {
            // Another id, so that the copy is not taken for a segment of its original.
            recording_id: header.recording_id.wrapping_add(1),
            recorder_version: self.version(&header.recorder_version),
            host,
            recorder_arch: self.version(&header.recorder_arch),
            recorder_pid: header.recorder_pid,
            recorder_uid: self.uid(header.recorder_uid),
            arguments: self.arguments(&header.arguments.iter().map(String::as_str).collect::<Vec<_>>(), None),
            root: header.root.as_deref().map(|root| self.path(root)),
            start_unix_us: header.start_unix_us,
            utc_offset_s: header.utc_offset_s,
            interval_us: header.interval_us,
            page_bytes: header.page_bytes,
            ticks_per_s: header.ticks_per_s,
            labels: labels.chain([(REDACTED.to_owned(), "yes".to_owned())]).collect(),
        }
    }

    pub fn ending(&self, ending: &Ending) -> Ending {
        let &Ending { at_us, ref reason, cpu_us, tools_cpu_us, peak_resident_bytes, peak_kept_descriptors } = ending;
        let reason = self.text(reason, &NOTICES);
        Ending { at_us, reason, cpu_us, tools_cpu_us, peak_resident_bytes, peak_kept_descriptors }
    }

    pub fn notice(&self, Notice { at_us, source, text }: &Notice) -> Notice {
        Notice { at_us: *at_us, source: self.text(source, &NOTICES), text: self.text(text, &NOTICES) }
    }

    /// `step 17` stays the 17th of a series.
    pub fn mark(&self, mark: &Mark) -> Mark {
        let series = series_of(&mark.text);
        let numbering = &mark.text[series.len()..];
        let is_plain = numbering.is_empty() || is_short_number(numbering.trim_start_matches(|c: char| !c.is_numeric()));
        let name = self.series_name(series);
        let text = if is_plain { name + numbering } else { format!("{name} {}", self.number(&mark.text)) };
        Mark { at_us: mark.at_us, kind: mark.kind, writer: mark.writer, text }
    }

    /// A name that says it is of steps still does, so that the copy has the same pace.
    fn series_name(&self, name: &str) -> String {
        let word = || self.name(name).replace(|c: char| !c.is_alphanumeric(), "");
        match step_name_order(name) {
            Some(0) => name.to_owned(),
            None if trial_side(name).is_some() => name.to_owned(),
            Some(_) if name.split(|c: char| !c.is_alphanumeric()).all(|word| MARKS.lists(word)) => name.to_owned(),
            Some(_) => format!("{} step", word()),
            None => self.name(name),
        }
    }

    pub fn step_source(&self, source: &StepSource) -> StepSource {
        let known = |text: &Option<String>| text.as_ref().map(|text| self.text(text, &MARKS));
        StepSource {
            at_us: source.at_us,
            id: source.id,
            path: source.path.as_ref().map(|path| self.path(path)),
            pattern_name: known(&source.pattern_name),
            value_unit: known(&source.value_unit),
            is_periodic: source.is_periodic,
            writer_pids: source.writer_pids.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(source: &str, text: &str) -> String {
        let notice = Pseudonyms::default().notice(&Notice { at_us: 0, source: source.into(), text: text.into() });
        format!("{}: {}", notice.source, notice.text)
    }

    #[test]
    fn a_notice_keeps_the_recorders_words_and_loses_the_users() {
        for (source, text) in [
            ("scheduler", "wake-ups, interrupts and tasks outside this PID namespace are not seen. Record on the host"),
            ("scheduler", "They need Linux 4.3 or later, built with CONFIG_PERF_EVENTS"),
            ("stacks", "garbage collection is not seen in Python 3.8.20; it is in 3.9 to 3.14"),
            ("the output", "it was stuck for so long that data was dropped"),
        ] {
            assert_eq!(redacted(source, text), format!("{source}: {text}"));
        }
        assert_eq!(
            redacted("steps", "--step-log /falcon/zhang.log never appeared, or could not be read"),
            "steps: --step-log /name1x/name2x.log never appeared, or could not be read"
        );
    }
}
