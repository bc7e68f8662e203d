//! PCI addresses, which join a vendor tool's devices to sysfs.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

/// A PCI address. It prints and serialises as sysfs spells it: `0000:3b:00.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BusId {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a PCI address such as 0000:3b:00.0")]
pub struct BusIdError(String);

impl FromStr for BusId {
    type Err = BusIdError;

    /// Takes either case, and a domain of up to eight digits (nvidia-smi) or none (lspci).
    fn from_str(text: &str) -> Result<Self, BusIdError> {
        Self::from_parts(text.trim()).ok_or_else(|| BusIdError(text.to_owned()))
    }
}

impl BusId {
    fn from_parts(text: &str) -> Option<Self> {
        let (rest, function) = text.rsplit_once('.')?;
        let (rest, device) = rest.rsplit_once(':')?;
        let (domain, bus) = rest.rsplit_once(':').unwrap_or(("0", rest));
        let byte = |digits, highest| hex(digits).filter(|&value| value <= highest).map(|value| value as u8);
        Some(Self {
            domain: hex(domain)?,
            bus: byte(bus, 0xff)?,
            device: byte(device, 0x1f)?,
            function: byte(function, 7)?,
        })
    }
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

impl fmt::Display for BusId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function))
    }
}

impl Serialize for BusId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_one_in_sysfs() {
        for text in ["0000:3b:00.5", "00000000:3B:00.5", "3B:00.5", " 0000:3b:00.5\n"] {
            assert_eq!(text.parse::<BusId>().unwrap().to_string(), "0000:3b:00.5");
        }
        assert_eq!("10002:E1:1F.7".parse::<BusId>().unwrap().to_string(), "10002:e1:1f.7");
    }

    #[test]
    fn cut_and_impossible_addresses_are_refused() {
        for text in ["NA", "0000:3b:00", "0000:3b:00.", "0000:3b:20.0", "0000:13b:00.0", "3b:00.8", "+3:00.0"] {
            assert!(text.parse::<BusId>().is_err(), "{text}");
        }
    }
}
