//! Signals that stop or steer the recording. They are blocked everywhere and taken by one thread, so no handler runs.

use std::{mem::zeroed, ptr};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, c_int, sigset_t};

/// Schedulers send a job the last two to have it save its state, and they must not kill what wraps it.
const HANDLED: [(c_int, &str); 6] = [
    (SIGINT, "SIGINT"),
    (SIGTERM, "SIGTERM"),
    (SIGHUP, "SIGHUP"),
    (SIGQUIT, "SIGQUIT"),
    (SIGUSR1, "SIGUSR1"),
    (SIGUSR2, "SIGUSR2"),
];

#[derive(Clone, Copy)]
pub struct Received {
    pub number: c_int,
    pub name: &'static str,
    /// A terminal signals its whole foreground group, so a wrapped command has already had it.
    pub is_from_terminal: bool,
}

impl Received {
    pub fn is_stop(self) -> bool {
        !matches!(self.number, SIGUSR1 | SIGUSR2)
    }
}

/// The signals to block. SIGXFSZ is among them so that a file size limit is a write error, not a death.
pub fn blocked_set() -> sigset_t {
    // SAFETY: all-zero is a valid value of both C structs, and each pointer is to a live local.
    unsafe {
        let mut hangup: libc::sigaction = zeroed();
        libc::sigaction(SIGHUP, ptr::null(), &mut hangup);
        let is_under_nohup = hangup.sa_sigaction == libc::SIG_IGN;
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGXFSZ);
        for (number, _) in HANDLED.into_iter().filter(|&(number, _)| number != SIGHUP || !is_under_nohup) {
            libc::sigaddset(&mut set, number);
        }
        set
    }
}

/// Waits for the next signal of `set`, which is blocked.
pub fn receive(set: &sigset_t) -> Received {
    loop {
        // SAFETY: all-zero is a valid siginfo_t, and both pointers are to live values.
        let (number, code) = unsafe {
            let mut info: libc::siginfo_t = zeroed();
            (libc::sigwaitinfo(set, &mut info), info.si_code)
        };
        if let Some(&(_, name)) = HANDLED.iter().find(|(handled, _)| *handled == number) {
            return Received { number, name, is_from_terminal: code == libc::SI_KERNEL };
        }
    }
}
