//! What scenarios rely on: the machines' shape, the line to the guest, and a workload that can be steered.

use anyhow::{Context, Result};
use tests::lab::{GuestThreads, Machine, ProcessSpec, RunningScenario, Scenario, with_guest};

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn the_kernel_sees_the_described_machine() -> Result<()> {
    let seen = with_guest(Machine::Numa, |guest| {
        guest.run(
            "cd /sys/devices/system
            cat node/node1/cpulist node/node1/distance cpu/cpu2/topology/thread_siblings_list
            cat cpu/cpu2/topology/package_cpus_list /sys/bus/pci/devices/0000:[48][12]:00.0/numa_node",
        )
    })?;
    assert_eq!(seen.lines().collect::<Vec<_>>(), ["4-7", "12 10 22 22", "2-3", "0-7", "0", "0", "2", "2"]);
    Ok(())
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn files_and_failures_cross_the_serial_line() -> Result<()> {
    let every_byte: Vec<u8> = (0..=u8::MAX).cycle().take(100_000).collect();
    with_guest(Machine::Numa, |guest| {
        for content in [&every_byte[..], b""] {
            guest.put("/tmp/a file", content)?;
            assert!(guest.get("/tmp/a file")? == content);
        }
        let error = guest.run("echo broken >&2; exit 7").unwrap_err();
        assert!(format!("{error:#}").ends_with("exit status 7: broken"), "{error:#}");
        assert!(guest.put("/no/such/folder", b"lost").is_err());
        assert_eq!(guest.run("echo still here")?, "still here\n");
        Ok(())
    })
}

#[test]
#[ignore = "needs QEMU, cpio and Debian's kernel"]
fn a_late_worker_inherits_the_main_threads_mask_and_counts_its_steps() -> Result<()> {
    let scenario =
        Scenario::new([ProcessSpec::workload("job", "0", "python3 duty=5").worker("late start=signal duty=5")]);
    with_guest(scenario.machine, |guest| {
        let mut running = RunningScenario::start(guest, &scenario)?;
        assert_eq!(GuestThreads::read(running.guest, "job")?.named(("job", "late")).count(), 0);
        running.run("taskset -p -c 4-5 $pid_job; kill -USR2 $pid_job; await 'pidof late'; sleep 1")?;
        let tid = GuestThreads::read(running.guest, "job")?.named(("job", "late")).next().context("no worker")?.tid;
        assert_eq!(running.run(&format!("grep Cpus_allowed_list /proc/{tid}/status"))?, "Cpus_allowed_list:\t4-5\n");
        let worker = &running.progress("job")?["threads"][1];
        assert!(worker["tid"] == tid && worker["steps"].as_u64() > Some(0), "{worker}");
        running.stop()
    })
}
