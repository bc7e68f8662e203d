//! The guide's part on the next launch.

use language::{listed, sentences};
use schema::host::{CpuSet, shell_quoted};

use super::{
    AdviceView,
    document::{Document, plain},
};
use crate::plan::{
    launch::{Launch, LaunchRank},
    request::Stack,
};

const VLLM_BINDER_OFF: &str = r#"--additional-config '{"enable_cpu_binding": false}'"#;

impl AdviceView<'_> {
    pub(super) fn write_launches(&self, page: &mut Document) {
        for launch in self.launch {
            let title = match launch.job_pid.filter(|_| self.launch.len() > 1) {
                Some(pid) => t!("For the next launch of the job under PID {pid}", pid),
                None => t!("For the next launch"),
            };
            page.heading(&title);
            launch
                .warnings
                .iter()
                .for_each(|warning| page.paragraph(&t!("**Warning.** {warning}", warning = plain(warning))));
            if !launch.binders.is_empty() {
                let binders = plain(&listed(launch.binders.iter().cloned()));
                page.paragraph(&t!(
                    "The job is now bound by {binders}. A binder that acts after the script overwrites its masks.",
                    binders
                ));
            }
            write_stack(page, launch);
            write_containers(page, launch, &self.reserved_cpus);
        }
    }
}

fn write_stack(page: &mut Document, launch: &Launch) {
    match launch.stack {
        Stack::VllmAscend if launch.own_binder_fits => {
            page.paragraph(t_str!(
                "vllm-ascend binds its workers itself after warm-up (by default since 0.18), and divides the host \
                 among the NPUs by the same rule. Leave that on, and keep torch_npu from binding too:"
            ));
            page.code([
                "unset CPU_AFFINITY_CONF",
                r#"vllm serve ... --additional-config '{"enable_cpu_binding": true}'"#,
            ]);
            page.paragraph(t_str!(
                "It leaves `devN_sq_task` unbound and does not keep SMT siblings free, so apply a new plan once the \
                 server is up."
            ));
        }
        Stack::VllmAscend => {
            page.paragraph(t_str!(
                "vllm-ascend's own binder would not give these shares. Switch it off, and let torch_npu bind:"
            ));
            write_conf(page, launch, &[&format!("vllm serve ... {VLLM_BINDER_OFF}")]);
        }
        Stack::Mindie => {
            page.paragraph(t_str!(
                "MindIE's binder and torch_npu's would fight. Switch MindIE's off, and give torch_npu the shares:"
            ));
            write_conf(page, launch, &["export BIND_CPU=0"]);
        }
        Stack::Sglang if launch.cpu_affinity_conf.is_empty() => {
            page.paragraph(t_str!(
                "SGLang's binder ignores nodes and cpusets. Leave it off, and apply a new plan once the server is \
                 up:"
            ));
            page.code(["unset SGLANG_SET_CPU_AFFINITY"]);
        }
        Stack::Sglang => {
            page.paragraph(t_str!(
                "SGLang's binder ignores nodes and cpusets. Leave it off, and give torch_npu the shares:"
            ));
            write_conf(page, launch, &["unset SGLANG_SET_CPU_AFFINITY"]);
        }
        Stack::TorchNpu if !launch.cpu_affinity_conf.is_empty() => {
            page.paragraph(t_str!("Give torch_npu the shares:"));
            write_conf(page, launch, &[]);
            page.paragraph(t_str!("Or, **instead**, bind each rank from outside, with this as `bind-rank.sh`:"));
            write_wrapper(page, launch);
        }
        Stack::TorchNpu | Stack::Torchrun => {
            page.paragraph(t_str!("Start each rank inside its share, with this as `bind-rank.sh`:"));
            write_wrapper(page, launch);
        }
    }
}

fn write_conf(page: &mut Document, launch: &Launch, more_lines: &[&str]) {
    let settings = &launch.cpu_affinity_conf;
    if settings.is_empty() {
        return page.paragraph(t_str!(
            "No rank has an NPU here, so there is no setting for torch_npu. Try `--stack torchrun`."
        ));
    }
    let lines = settings.iter().map(|setting| match (&setting.visible_devices, settings.len()) {
        (Some(list), 2..) => format!(
            "export CPU_AFFINITY_CONF={}   # with ASCEND_RT_VISIBLE_DEVICES={}",
            setting.value,
            shell_quoted(list)
        ),
        _ => format!("export CPU_AFFINITY_CONF={}", setting.value),
    });
    page.code(lines.chain(more_lines.iter().map(|&line| line.to_owned())));
    let notes = [
        (true, t_str!("`npuN` counts the visible devices, so plan again if they change.")),
        (
            true,
            t_str!(
                "Don't add `taskset` or `numactl`: if one CPU of any range is outside the process's mask, torch_npu \
                 binds nothing."
            ),
        ),
        (
            settings.iter().any(|setting| setting.mode == 1),
            t_str!("This is mode 1, since mode 2 would find too few CPUs or put key threads on SMT siblings."),
        ),
        (
            settings.iter().any(|setting| setting.is_partial),
            t_str!("Older releases take one range for a device, so each is the longest run of its share."),
        ),
    ];
    page.paragraph(&sentences(notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| note)));
}

fn write_wrapper(page: &mut Document, launch: &Launch) {
    let has_nodes = launch.ranks.iter().all(|rank| !rank.nodes.is_empty());
    let case = |rank: &LaunchRank| {
        let node = rank.nodes.iter().next().filter(|_| has_nodes).map(|node| format!(" node={node}"));
        format!("  {}) cpus={}{} ;;", rank.local_rank, rank.cpus, node.unwrap_or_default())
    };
    let mut lines = vec!["#!/bin/sh".to_owned(), "case ${LOCAL_RANK:-0} in".to_owned()];
    lines.extend(launch.ranks.iter().map(case));
    let ending = [
        (true, r#"  *) echo "no CPUs are planned for rank $LOCAL_RANK" >&2; exit 1 ;;"#),
        (true, "esac"),
        (!launch.cpu_affinity_conf.is_empty(), "unset CPU_AFFINITY_CONF"),
        (has_nodes, r#"command -v numactl >/dev/null && exec numactl --physcpubind="$cpus" --preferred="$node" "$@""#),
        (true, r#"exec taskset -c "$cpus" "$@""#),
    ];
    lines.extend(ending.iter().filter(|(applies, _)| *applies).map(|(_, line)| (*line).to_owned()));
    page.code(lines);
    page.code([format!(
        "torchrun --nproc-per-node {} --no-python sh bind-rank.sh python train.py",
        launch.ranks.len()
    )]);
}

fn write_containers(page: &mut Document, launch: &Launch, reserved: &CpuSet) {
    let mems = Some(&launch.cpuset_mems).filter(|nodes| !nodes.is_empty());
    let mems = mems.map(|nodes| format!(" --cpuset-mems={nodes}")).unwrap_or_default();
    let reserved = match reserved.is_empty() {
        true => t!("some `reservedSystemCPUs`"),
        false => format!("`reservedSystemCPUs: \"{reserved}\"`"),
    };
    let request = match launch.takes_whole_host {
        true => t!("a whole number for `cpu`: all that the kubelet does not reserve"),
        false => format!("`cpu: {}`", launch.cpuset_cpus.len()),
    };
    page.paragraph(t_str!("In a container:"));
    page.bullets([
        t!(
            "**Docker**: `--cpuset-cpus={cpus}{mems}`. Don't give `--cpus`: a quota stalls every thread at once.",
            cpus = launch.cpuset_cpus,
            mems
        ),
        t!(
            "**Kubernetes**: the kubelet needs `cpuManagerPolicy: static`, `topologyManagerPolicy: best-effort` and \
             {reserved}. The pod needs equal requests and limits, with {request}. The kubelet picks the CPUs, so \
             record and plan again once the pod runs.",
            reserved,
            request
        ),
    ]);
}
