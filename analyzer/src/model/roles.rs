//! What each thread does for its job, by the shared table of names and the user's additions to it.

use std::{fmt, str::FromStr};

use schema::{
    bundle::Thread,
    host::{DeviceId, Role, known_name, matches_pattern},
};

/// One `--role ROLE=PATTERN`.
#[derive(Clone, Debug)]
pub struct RoleName {
    role: Role,
    pattern: String,
}

impl FromStr for RoleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let role = |name: &str| Role::ALL.into_iter().find(|role| role.name() == name);
        let parsed = text
            .split_once('=')
            .and_then(|(left, right)| role(left).zip(Some(right)).or_else(|| role(right).zip(Some(left))));
        match parsed {
            Some((role, pattern)) if !pattern.is_empty() => Ok(Self { role, pattern: pattern.to_owned() }),
            _ => Err(format!("expected ROLE=NAME, where ROLE is one of {}", Role::ALL.map(Role::name).join(", "))),
        }
    }
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.role.name(), self.pattern)
    }
}

pub struct RoleNames<'a>(pub &'a [RoleName]);

impl RoleNames<'_> {
    /// The role that the thread's name gives it. The user's names come first.
    pub fn role_of(&self, thread: &Thread) -> Option<Role> {
        self.role_of_name(&thread.name, thread.is_main())
    }

    pub fn role_of_name(&self, name: &[u8], is_main: bool) -> Option<Role> {
        // The kernel cuts names to this length, and users know them uncut.
        const NAME_BYTES: usize = 15;
        let fits = |added: &&RoleName| {
            matches_pattern(&added.pattern, name)
                || name.len() == NAME_BYTES && added.pattern.as_bytes().starts_with(name)
        };
        let added = self.0.iter().filter(|added| is_main || added.role != Role::Main).find(fits);
        // A thread that bears a loader's title is a loader, whether or not it has a process to itself.
        let as_loader = || known_name(name, true)?.role.filter(|&role| role == Role::Loader);
        added.map(|added| added.role).or_else(|| known_name(name, is_main)?.role).or_else(as_loader)
    }
}

/// The N of `devN_sq_task` and its kin: the driver's own number for a chip, which is no card id.
pub fn driver_queue_device(name: &[u8]) -> Option<DeviceId> {
    str::from_utf8(name).ok()?.split_once("dev")?.1.split_once('_')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_names_win_and_may_be_longer_than_the_kernel_keeps() {
        let added = ["dispatch=my_very_long_launcher", "acl_thread=system"].map(|text| text.parse().unwrap());
        let names = RoleNames(&added);
        assert_eq!(names.role_of_name(b"my_very_long_la", false), Some(Role::Dispatch));
        assert_eq!(names.role_of_name(b"my_very", false), None);
        assert_eq!(names.role_of_name(b"acl_thread", false), Some(Role::System));
        assert!("boss=x".parse::<RoleName>().unwrap_err().contains("driver-queue"));
    }

    #[test]
    fn driver_threads_name_their_chip() {
        assert_eq!(
            [&b"dev10_sq_send_w"[..], b"kworker/R-dev3_", b"python"].map(driver_queue_device),
            [Some(DeviceId(10)), Some(DeviceId(3)), None]
        );
    }
}
