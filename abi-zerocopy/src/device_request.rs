//! What the pod being placed asks for, as a `DeviceRequest` record.

use crate::detail::Device;
use crate::frame::{Record, Tag, put_record};
use crate::quantity::Quantity;

/// One of the pod's requests for devices that have yet to be allocated, or one alternative of it.
#[derive(Clone, Copy)]
pub struct DeviceRequest<'a> {
    /// The claim, the request, the class and the extended resource, with a NUL after each but the last.
    names: &'a str,
    /// The count, and then each capacity's amount, length of name and name.
    amounts: &'a [u8],
    accepted: &'a [u8],
}

impl<'a> DeviceRequest<'a> {
    #[doc(hidden)]
    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [names, amounts, accepted] = record.fields;
        let is_request = record.tag == Some(Tag::DeviceRequest);
        is_request.then(|| Self { names: str::from_utf8(names).unwrap_or_default(), amounts, accepted })
    }

    fn name_at(&self, position: usize) -> &'a str {
        self.names.split('\0').nth(position).unwrap_or_default()
    }

    /// The name of its ResourceClaim.
    pub fn claim(&self) -> &'a str {
        self.name_at(0)
    }

    /// Its name in the claim. An alternative under `firstAvailable` is named `request/alternative`.
    pub fn name(&self) -> &'a str {
        self.name_at(1)
    }

    /// The name of its DeviceClass.
    pub fn class(&self) -> &'a str {
        self.name_at(2)
    }

    /// The container's resource that it stands for, on the nodes that do not have that resource themselves.
    pub fn extended_resource(&self) -> Option<&'a str> {
        Some(self.name_at(3)).filter(|name| !name.is_empty())
    }

    /// How many devices it needs; `None` for all that it accepts.
    pub fn count(&self) -> Option<usize> {
        Some(u32::from_le_bytes(*self.amounts.first_chunk()?) as usize).filter(|count| *count > 0)
    }

    /// What it asks of each device, by the capacity's name. Of any other capacity it takes the device's
    /// default, or else all. A device's policy may round an amount up.
    pub fn capacities(&self) -> impl Iterator<Item = (&'a str, Quantity)> + use<'a> {
        let mut rest = self.amounts.get(4..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (millis, after_amount) = rest.split_first_chunk()?;
            let (len, after_len) = after_amount.split_first_chunk()?;
            let name;
            (name, rest) = after_len.split_at_checked(u32::from_le_bytes(*len) as usize)?;
            Some((str::from_utf8(name).ok()?, Quantity::from_millis(i64::from_le_bytes(*millis))))
        })
    }

    /// The devices that its class, its selectors and its tolerations allow, whether or not they are in use.
    /// It is empty unless the plugin sets `READS_DEVICES`.
    pub fn accepted(&self) -> DeviceSet {
        DeviceSet(self.accepted.into())
    }
}

/// A ResourceClaim for which Berth has chosen devices, which the object may not show yet.
#[derive(Clone, Copy)]
pub struct HeldClaim<'a> {
    name: &'a str,
    /// With a NUL after each.
    requests: &'a str,
}

impl<'a> HeldClaim<'a> {
    #[doc(hidden)]
    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [name, requests, _] = record.fields;
        Some(Self { name: str::from_utf8(name).ok()?, requests: str::from_utf8(requests).ok()? })
    }

    /// `tag` is `HeldClaim` or `OtherHeldClaim`.
    #[doc(hidden)]
    pub fn put<'r>(out: &mut Vec<u8>, tag: Tag, namespace: &str, name: &str, requests: impl Iterator<Item = &'r str>) {
        let requests = String::from_iter(requests.flat_map(|request| [request, "\0"]));
        put_record(out, tag, &[name.as_bytes(), requests.as_bytes(), namespace.as_bytes()]);
    }

    /// The claim's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// For each device, the [name](DeviceRequest::name) of the request that gets it.
    pub fn requests(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.requests.split_terminator('\0')
    }
}

/// Some of the cluster's devices, by their [indexes](Device::index).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceSet(std::rc::Rc<[u8]>);

impl DeviceSet {
    /// Whether the device is among them.
    #[inline]
    pub fn contains(&self, device: &Device) -> bool {
        self.0.get(device.index() / 8).is_some_and(|bits| bits >> (device.index() % 8) & 1 == 1)
    }
}

/// What the host makes a [`DeviceRequest`] from.
#[derive(Clone, Default)]
pub struct DeviceRequestRecord {
    pub claim: String,
    pub name: String,
    pub class: String,
    pub extended_resource: String,
    /// 0 for all.
    pub count: u32,
    pub capacity: Vec<(String, Quantity)>,
    /// A bit for each device, by its index.
    pub accepted: Vec<u8>,
}

impl DeviceRequestRecord {
    pub fn put(&self, out: &mut Vec<u8>) {
        let names = [&*self.claim, &self.name, &self.class, &self.extended_resource].join("\0");
        let mut amounts = self.count.to_le_bytes().to_vec();
        for (name, amount) in &self.capacity {
            amounts.extend(amount.millis().to_le_bytes());
            amounts.extend((name.len() as u32).to_le_bytes());
            amounts.extend(name.as_bytes());
        }
        put_record(out, Tag::DeviceRequest, &[names.as_bytes(), &amounts, &self.accepted]);
    }
}

/// Writes a `Devices` record: an offer on the way in, and a choice on the way out.
pub fn put_devices(out: &mut Vec<u8>, claim: &str, request: &str, indexes: impl Iterator<Item = u32>) {
    let indexes: Vec<u8> = indexes.flat_map(u32::to_le_bytes).collect();
    put_record(out, Tag::Devices, &[claim.as_bytes(), request.as_bytes(), &indexes]);
}

/// The indexes in a `Devices` record.
pub fn device_indexes(record: Record<'_>) -> impl Iterator<Item = u32> + use<'_> {
    record.fields[2].as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes))
}
