//! A Slurm cluster of one node, inside a site.

use std::{
    fs,
    process::{Child, Command},
};

use crate::site::Site;

/// No cgroups and no binding, so that it changes nothing of the host's. Only the site's own network reaches it.
const SETTINGS: &str = "ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES State=UP
";

pub struct Slurm<'a> {
    site: &'a Site,
    daemons: Vec<Child>,
}

impl<'a> Slurm<'a> {
    pub fn start(site: &'a Site) -> Self {
        let places = ["StateSaveLocation", "SlurmdSpoolDir", "SlurmctldPidFile", "SlurmdPidFile"];
        let places = places.map(|setting| format!("{setting}={}\n", site.path(setting).display()));
        fs::write(site.path("slurm.conf"), places.concat() + SETTINGS).unwrap();
        fs::create_dir(site.path("SlurmdSpoolDir")).unwrap();
        let mut slurm = Self { site, daemons: Vec::new() };
        for name in ["slurmctld", "slurmd"] {
            let daemon = site.log(name, slurm.command(name).arg("-D")).spawn();
            slurm.daemons.push(daemon.unwrap_or_else(|error| panic!("this test needs {name}: {error}")));
        }
        site.wait_for("Slurm's node", || {
            if let Some(status) = slurm.daemons.iter_mut().find_map(|daemon| daemon.try_wait().unwrap()) {
                return Err(format!("a daemon ended with {status}"));
            }
            let states = slurm.command("sinfo").args(["--noheader", "--format=%T"]).output().unwrap();
            Ok((states.stdout == b"idle\n").then_some(()))
        });
        slurm
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = self.site.command(name);
        command.env("SLURM_CONF", self.site.path("slurm.conf"));
        command
    }
}

impl Drop for Slurm<'_> {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
