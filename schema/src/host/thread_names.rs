//! The one table of thread names: what each known thread does for a job.
//!
//! The recorder uses it to find jobs and key threads, the analyzer to give roles.

/// What a thread does for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    /// The main thread of a rank, which issues operators.
    Main,
    /// Launches operators on the device; the device idles whenever it is late.
    Dispatch,
    /// Frees what launches leave behind.
    Release,
    /// A kernel thread that pushes the device's submission queue.
    DriverQueue,
    /// Collective communication and its control.
    Communication,
    /// The input pipeline.
    Loader,
    /// Logs, health checks, profilers and other housekeeping.
    System,
}

impl Role {
    /// Every role, from the most sensitive to delay to the least.
    pub const ALL: [Self; 7] =
        [Self::Main, Self::Dispatch, Self::Release, Self::DriverQueue, Self::Communication, Self::Loader, Self::System];

    /// Its name in flags, JSON and tables.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A row of the table.
#[derive(Debug)]
pub struct KnownName {
    /// `#` stands for a number and a final `*` for any ending.
    pub pattern: &'static str,
    /// What such a thread does. `None` marks a launcher or server, which belongs to a job but feeds no device.
    pub role: Option<Role>,
    /// Whether this is a process's title, which the threads that it starts merely inherit.
    pub is_title: bool,
}

impl KnownName {
    /// Whether a process with such a thread is part of a job. Housekeeping names are too common to tell.
    pub fn marks_job(&self) -> bool {
        self.role != Some(Role::System)
    }

    /// Whether the recorder reads such a thread whole at every tick.
    pub fn is_key(&self) -> bool {
        !matches!(self.role, None | Some(Role::Communication | Role::System))
    }
}

const fn thread(pattern: &'static str, role: Role) -> KnownName {
    KnownName { pattern, role: Some(role), is_title: false }
}

const fn title(pattern: &'static str, role: Option<Role>) -> KnownName {
    KnownName { pattern, role, is_title: true }
}

/// Names as the kernel shows them, cut to 15 bytes.
const KNOWN_NAMES: &[KnownName] = &[
    thread("acl_thread", Role::Dispatch),
    thread("pt_autograd_#", Role::Dispatch),
    thread("backward_thread", Role::Dispatch),
    thread("release_thread", Role::Release),
    thread("RT_RECYCLE*", Role::Release),
    thread("dev#_sq", Role::DriverQueue),
    thread("dev#_sq_*", Role::DriverQueue),
    // Since Linux 6.7 a workqueue's rescuer has this prefix.
    thread("kworker/R-dev#_*", Role::DriverQueue),
    title("pt_data_worker", Some(Role::Loader)),
    thread("pt_data_pin", Role::Loader),
    thread("data_pin", Role::Loader),
    thread("tf_data_*", Role::Loader),
    thread("hccl_*", Role::Communication),
    thread("Hccl*", Role::Communication),
    thread("hccp_*", Role::Communication),
    thread("NCCL *", Role::Communication),
    thread("pt_nccl_*", Role::Communication),
    thread("pt_gloo_*", Role::Communication),
    thread("pt_tcpstore*", Role::Communication),
    title("VLLM::Worker*", Some(Role::Main)),
    title("VLLM::EngineCor*", Some(Role::Main)),
    title("mindie_llm_back*", Some(Role::Main)),
    title("sglang::schedul*", Some(Role::Main)),
    title("pt_main_thread", Some(Role::Main)),
    title("mindieservice_d*", None),
    title("VLLM::*", None),
    title("sglang::*", None),
    title("pt_elastic", None),
    thread("AtraceMonitor", Role::System),
    thread("WatchdogMonitor", Role::System),
    thread("PlogFlush", Role::System),
    thread("PlogReportRecv", Role::System),
    thread("TraceClientRecv", Role::System),
    thread("adx_data_dump_t*", Role::System),
    thread("MONITOR_#", Role::System),
    thread("REPORT_RAS", Role::System),
    thread("AOE_RTKB", Role::System),
    thread("CaffeTaskThread", Role::System),
    thread("NPUProfiler", Role::System),
    thread("MSVP_*", Role::System),
    thread("cuda-EvtHandlr", Role::System),
    thread("pt_thread_pool", Role::System),
];

/// The row for a thread of this name. A title counts only on a main thread.
pub fn known_name(name: &[u8], is_main: bool) -> Option<&'static KnownName> {
    KNOWN_NAMES.iter().find(|known| (is_main || !known.is_title) && matches_pattern(known.pattern, name))
}

/// The patterns of the names that give a thread this role.
pub fn patterns_of(role: Role) -> impl Iterator<Item = &'static str> {
    KNOWN_NAMES.iter().filter(move |known| known.role == Some(role)).map(|known| known.pattern)
}

/// Whether `text` fits `pattern`, in which `#` stands for a number and a final `*` for any ending.
pub fn matches_pattern(pattern: &str, mut text: &[u8]) -> bool {
    for expected in pattern.bytes() {
        let length = match expected {
            b'*' => return true,
            b'#' => text.iter().take_while(|byte| byte.is_ascii_digit()).count(),
            _ => usize::from(text.first() == Some(&expected)),
        };
        if length == 0 {
            return false;
        }
        text = &text[length..];
    }
    text.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(name: &str, is_main: bool) -> Option<Role> {
        known_name(name.as_bytes(), is_main)?.role
    }

    #[test]
    fn numbers_and_cut_names_match() {
        assert_eq!(role("pt_autograd_12", false), Some(Role::Dispatch));
        assert_eq!(role("dev10_sq_send_w", true), Some(Role::DriverQueue));
        for name in ["pt_autograd_", "acl_thread2", "dev_sq_task", "dev1_sqlite", ""] {
            assert_eq!(role(name, true), None, "{name}");
        }
    }

    #[test]
    fn an_inherited_title_gives_no_role() {
        assert_eq!(role("VLLM::Worker_TP", true), Some(Role::Main));
        assert_eq!(role("VLLM::Worker_TP", false), None);
    }
}
