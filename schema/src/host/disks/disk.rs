//! The facts of one whole disk.

use serde::Serialize;

use super::{DeviceNumber, Folder, Media, Transport, matches_any, media::Connection, sysfs::Sysfs};

/// A whole disk, as sysfs describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Disk {
    /// As in /proc/diskstats.
    pub name: String,
    /// Unknown only in a tree that was captured in part.
    pub number: Option<DeviceNumber>,
    /// With single spaces.
    pub model: Option<String>,
    /// Unknown wherever the kernel's flag is known to lie.
    pub media: Media,
    /// How it is connected.
    pub transport: Transport,
    /// `queue/rotational` as it stands.
    pub rotational_flag: Option<bool>,
    /// Few drives report it, and only from Linux 5.19.
    pub rotation_rpm: Option<u32>,
    /// Its capacity.
    pub size_bytes: Option<u64>,
    /// The least that can be addressed.
    pub logical_sector_bytes: Option<u32>,
    /// The least that is written without reading first.
    pub physical_sector_bytes: Option<u32>,
    /// How many commands it takes at once; with several hardware queues, on each.
    pub queue_depth: Option<u32>,
    /// How many requests the kernel holds for it. It changes with the scheduler.
    pub nr_requests: Option<u32>,
    /// The I/O scheduler in use.
    pub scheduler: Option<String>,
    /// Of its controllers, where they agree.
    pub numa_node: Option<u32>,
    /// The PCI functions that it hangs from.
    pub controllers: Vec<String>,
    /// With NVMe multipath, the hidden devices that carry its I/O, such as `nvme0c3n1`.
    pub paths: Vec<String>,
}

impl Disk {
    pub(super) fn read(sysfs: &Sysfs, name: &str) -> Self {
        let name = &name.replace('/', "!");
        let folder = sysfs.folder(name);
        let paths = nvme_paths(sysfs, name);
        // With multipath, `nvme0n1` hangs under a virtual subsystem, and only its paths have a bus and a queue.
        let carriers: Vec<Folder> = match paths.is_empty() {
            true => vec![sysfs.folder(name)],
            false => paths.iter().map(|path| sysfs.folder(path)).collect(),
        };
        let carrier = &carriers[0];
        let controllers: Vec<String> = carriers.iter().filter_map(controller_of).collect();
        let pci = |bus_id: &str| Folder { files: folder.files, path: format!("sys/bus/pci/devices/{bus_id}") };
        let node_of = |carrier: &Folder| {
            let of_controller = controller_of(carrier).and_then(|bus_id| pci(&bus_id).number("numa_node"));
            of_controller.or_else(|| carrier.number("device/numa_node"))
        };
        let model = folder.text("device/model").or_else(|| carrier.text("device/model"));
        let model = model.map(|model| model.split_ascii_whitespace().collect::<Vec<_>>().join(" "));
        let transport = Transport::of(&Connection {
            name,
            path: &folder.files.link(&carrier.path).unwrap_or_default(),
            vendor: &folder.text("device/vendor").unwrap_or_default(),
            model: model.as_deref().unwrap_or_default(),
            fabric: &carrier.text("device/transport").unwrap_or_default(),
            controller_class: &controllers.first().and_then(|bus_id| pci(bus_id).text("class")).unwrap_or_default(),
        });
        let rotational_flag = folder.number("queue/rotational").map(|flag| flag != 0);
        let reported_rpm = reported_rpm(&folder).filter(|_| transport != Transport::Virtual);
        let is_optical = matches_any("sr#", name);
        let scheduler = carrier.text("queue/scheduler").map(|choices| chosen(&choices).to_owned());
        let nr_requests = carrier.number("queue/nr_requests");
        // With no scheduler, NVMe's requests are the hardware's tags.
        let nvme_tags = nr_requests.filter(|_| transport == Transport::Nvme && scheduler.as_deref() == Some("none"));
        Self {
            name: name.replace('!', "/"),
            number: folder.text("dev").and_then(|number| DeviceNumber::parse(&number)),
            media: match is_optical {
                true => Media::Unknown,
                false => Media::of(transport, reported_rpm.map(|rpm| rpm > 0), rotational_flag),
            },
            model,
            transport,
            rotational_flag,
            rotation_rpm: reported_rpm.filter(|&rpm| rpm > 0),
            size_bytes: folder.sectors_as_bytes("size"),
            logical_sector_bytes: folder.number("queue/logical_block_size"),
            physical_sector_bytes: folder.number("queue/physical_block_size"),
            queue_depth: folder.number("device/queue_depth").or_else(|| carrier.number("mq/0/nr_tags")).or(nvme_tags),
            nr_requests,
            scheduler,
            numa_node: node_of(carrier).filter(|&node| carriers.iter().all(|other| node_of(other) == Some(node))),
            controllers,
            paths,
        }
    }
}

/// Hidden devices have no number. The kernel names them after their subsystem and namespace.
fn nvme_paths(sysfs: &Sysfs, name: &str) -> Vec<String> {
    let Some((subsystem, namespace)) = name.rsplit_once('n').filter(|_| matches_any("nvme#n#", name)) else {
        return Vec::new();
    };
    let pattern = format!("{subsystem}c#n{namespace}");
    sysfs.whole_names().filter(|other| matches_any(&pattern, other)).map(str::to_owned).collect()
}

fn controller_of(folder: &Folder) -> Option<String> {
    let links = [folder.files.link(&folder.path), folder.files.link(&format!("{}/device", folder.path))];
    links.iter().flatten().find_map(|link| link.rsplit('/').find(|part| is_bus_id(part))).map(str::to_owned)
}

/// As in `0000:3b:00.0`. The domain can be longer.
fn is_bus_id(part: &str) -> bool {
    let is_plain = part.bytes().all(|byte| byte.is_ascii_hexdigit() || b":.".contains(&byte));
    is_plain && matches!(part.as_bytes(), [.., _, _, _, _, b':', _, _, b':', _, _, b'.', _])
}

/// From the SCSI page of block device characteristics. Zero stands for a medium that does not rotate.
fn reported_rpm(folder: &Folder) -> Option<u32> {
    let [_, 0xb1, _, _, high, low, ..] = folder.content("device/vpd_pgb1")?[..] else { return None };
    match u16::from_be_bytes([high, low]) {
        1 => Some(0),
        rpm @ 0x0401..=0xfffe => Some(rpm.into()),
        _ => None,
    }
}

/// `bfq` of `none [bfq] kyber`.
fn chosen(choices: &str) -> &str {
    choices.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or(choices, |(chosen, _)| chosen)
}
