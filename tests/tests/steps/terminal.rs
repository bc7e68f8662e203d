//! `--step-match` with a real terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::process::CommandExt,
    },
    process::Child,
    ptr,
};

use rustix::io::{FdFlags, fcntl_setfd};
use tests::harness::{Scene, wait_until};

use crate::{COUNTED, counters};

/// The controlling terminal of a recorder that wraps the script `job`.
struct Terminal {
    master: File,
    recorder: Child,
}

impl Terminal {
    fn start(scene: &Scene) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: each pointer is null or to a live local, and the descriptors are new.
        let (master, slave) = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), &size(31, 97)), 0);
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        [&master, &slave].iter().for_each(|end| fcntl_setfd(end, FdFlags::CLOEXEC).unwrap());
        let mut command = scene.command("sh");
        command.args(["-c", &format!("exec recorder -o b.pinscope {COUNTED} -- sh job")]);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: all are system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                // Tests that were started in the background ignore it, and a shell cannot trap what it found ignored.
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::setsid();
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        Self { master, recorder: command.spawn().unwrap() }
    }

    /// What is shown from now up to `end`.
    fn read_until(&mut self, end: &str) -> String {
        let (mut shown, mut byte) = (Vec::new(), [0]);
        rustix::io::ioctl_fionbio(&self.master, true).unwrap();
        wait_until(|| {
            while !shown.ends_with(end.as_bytes()) && self.master.read_exact(&mut byte).is_ok() {
                shown.extend(byte);
            }
            shown.ends_with(end.as_bytes())
        });
        String::from_utf8(shown).unwrap()
    }
}

fn size(rows: u16, columns: u16) -> libc::winsize {
    libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

#[test]
fn the_command_has_a_terminal_with_its_size_keys_and_line_ends() {
    let scene = Scene::new();
    let job = "trap 'stty size <&1' WINCH; trap 'echo last words; exit 9' INT
        test -t 0 && test -t 1 && test -t 2 && stty size <&2
        read name; echo step 3 $name >&2
        while [ -e job ]; do sleep 0.05; done";
    scene.write("job", job);
    let mut terminal = Terminal::start(&scene);
    assert_eq!(terminal.read_until("\n"), "31 97\r\n");
    terminal.master.write_all(b"typed\n").unwrap();
    assert_eq!(terminal.read_until("3 typed\r\n"), "typed\r\nstep 3 typed\r\n");
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::ioctl(terminal.master.as_raw_fd(), libc::TIOCSWINSZ, &size(40, 120)) }, 0);
    terminal.read_until("40 120\r\n");
    terminal.master.write_all(b"\x03").unwrap();
    terminal.read_until("last words\r\n");
    assert_eq!((terminal.recorder.wait().unwrap().code(), counters(&scene)), (Some(9), vec![3]));
}

#[test]
fn the_command_s_last_line_comes_before_the_recorder_s() {
    let scene = Scene::new();
    scene.write("job", "seq 2000; echo step 1");
    let mut terminal = Terminal::start(&scene);
    let shown = terminal.read_until("recorder: wrote");
    assert!(shown.contains("2000\r\nstep 1\r\n"), "{shown:?}");
    assert!(terminal.recorder.wait().unwrap().success());
}
