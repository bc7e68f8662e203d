//! Where a launch runs: a scratch home, and a network that has only loopback.

use std::{
    env,
    ffi::OsStr,
    fs, io, panic,
    path::PathBuf,
    process::Command,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use fixtures::vendor_tool::{DeviceProcess, Family, VendorTool};
use tempfile::TempDir;
use tests::{harness::Scene, program, pytorch, succeed};

use crate::truth::Part;

/// Only a launch that is broken takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Site {
    home: TempDir,
}

impl Site {
    /// Several launchers listen on every address and cannot be told otherwise, so `test` gets namespaces of its own.
    /// They belong to a thread, and pass to all that it starts.
    pub fn run(test: impl FnOnce(&Self) + Send) {
        LazyLock::force(&pytorch::FOLDER);
        let _alone = Scene::alone();
        let isolated = || {
            // SAFETY: it takes no pointer, and these flags leave memory and descriptors shared.
            let status = unsafe { libc::unshare(libc::CLONE_NEWNET | libc::CLONE_NEWUTS) };
            assert_eq!(status, 0, "this suite needs root: {}", io::Error::last_os_error());
            succeed(Command::new("hostname").arg("localhost"));
            succeed(Command::new("ip").args(["link", "set", "lo", "up"]));
            // With 127.0.0.1 alone, getaddrinfo tells Slurm that the host has no IPv4.
            succeed(Command::new("ip").args(["address", "add", "127.0.0.2/8", "dev", "lo"]));
            // A short path, since those of Ray's Unix sockets must fit in 107 bytes.
            test(&Self { home: tempfile::tempdir_in("/tmp").unwrap() });
        };
        thread::scope(|scope| scope.spawn(isolated).join()).unwrap_or_else(|failure| panic::resume_unwind(failure));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// It has none of the developer's variables, which may hold ranks or proxies.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = [self.path("bin")].into_iter().chain(env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.env_clear().env("PATH", env::join_paths(folders).unwrap());
        command.current_dir(&self.home).env("HOME", self.home.path()).env("TMPDIR", self.home.path());
        command.envs([
            ("OMP_NUM_THREADS", "1"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("GLOO_SOCKET_IFNAME", "lo"),
            ("HF_HUB_OFFLINE", "1"),
            // No name server is asked.
            ("RES_OPTIONS", "attempts:0"),
        ]);
        // Bytecode is kept from launch to launch, and out of the repository.
        command.env("PYTHONPYCACHEPREFIX", pytorch::FOLDER.join("bytecode"));
        command
    }

    /// Gives the host four devices, on which the stand-in npu-smi lists those of `parts` that have one.
    pub fn show_devices(&self, parts: &[Part]) {
        let mut tool = VendorTool::new(Family::Ascend910B, 4);
        for (pid, device) in parts.iter().filter_map(|part| Some((part.pid, part.device?))) {
            tool.devices[device].processes.push(DeviceProcess::new(pid, "python"));
        }
        tool.install(&self.path("bin"), program("stand-in-smi")).unwrap();
    }

    /// Polls `attempt`, and shows the site's logs if it never succeeds or gives an error.
    pub fn wait_for<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<Option<T>, String>) -> T {
        let started = Instant::now();
        loop {
            match attempt() {
                Ok(Some(result)) => return result,
                Ok(None) if started.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(100)),
                Ok(None) => panic!("gave up waiting for {what}\n{}", self.logs()),
                Err(error) => panic!("waiting for {what}: {error}\n{}", self.logs()),
            }
        }
    }

    /// Sends the command's output to a log of this name.
    pub fn log<'a>(&self, name: &str, command: &'a mut Command) -> &'a mut Command {
        let log = fs::File::options().create(true).append(true).open(self.path(&format!("{name}.log"))).unwrap();
        command.stdin(std::process::Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log)
    }

    pub fn logs(&self) -> String {
        let paths = fs::read_dir(&self.home).unwrap().map(|entry| entry.unwrap().path());
        let logs = paths.filter(|path| path.extension().is_some_and(|ending| ending == "log"));
        logs.map(|path| fs::read_to_string(path).unwrap_or_default()).collect()
    }
}
