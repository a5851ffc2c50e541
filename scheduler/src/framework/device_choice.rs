//! ChooseDevices: letting plugins order and narrow the devices that a pod could get on its node.

use berth_abi::device_request::{device_indexes, put_devices};
use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook, NodeId};
use berth_devices::Offer;

use super::dynamic_resources::Choices;
use super::reply::protocol_fault;
use super::runner::Framework;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;

/// DynamicResources' Reserve: holds the devices that the plugins prefer.
pub(super) fn reserve_devices(framework: &mut Framework) -> Result<(), Status> {
    if !framework.cycle().claims().are_found() {
        return Ok(());
    }
    let choices = choose_devices(framework)?;
    framework.dynamic_resources().map_or(Ok(()), |mut devices| devices.reserve(&choices))
}

fn choose_devices(framework: &mut Framework) -> Result<Choices, Status> {
    let mut choices = Choices::default();
    let choosers = framework.profile().at(Hook::ChooseDevices);
    let node = framework.pod().node().map(|node| node.id()).filter(|_| !choosers.is_empty());
    let (Some(node), Some(devices)) = (node, framework.dynamic_resources()) else { return Ok(choices) };
    choices.offers = devices.offers()?;
    if count(&choices.offers) == 0 {
        return Ok(choices);
    }
    for enabled in choosers {
        let chosen = ask(framework, enabled.plugin, &choices.offers, node)?;
        if count(&chosen) < count(&choices.offers) {
            choices.last_narrowed_by = Some(enabled.plugin);
        }
        choices.offers = chosen;
    }
    Ok(choices)
}

fn ask(framework: &mut Framework, plugin: PluginIndex, offers: &[Offer], node: NodeId) -> Result<Vec<Offer>, Status> {
    let put_offers = |input: &mut Vec<u8>| {
        for offer in offers {
            put_devices(input, &offer.claim, &offer.request, offer.devices.iter().copied());
        }
    };
    let code = framework.with_input(put_offers, |framework| framework.call(plugin, Hook::ChooseDevices, &[node]))?;
    if code == Code::Success {
        match read_choices(offers, &framework.reply().output) {
            Ok(chosen) => return Ok(chosen),
            Err(fault) => framework.refuse_reply(plugin, Hook::ChooseDevices, &fault)?,
        }
    }
    Ok(offers.to_vec())
}

fn count(offers: &[Offer]) -> usize {
    offers.iter().map(|offer| offer.devices.len()).sum()
}

/// An offer that the reply leaves out stays as it is.
fn read_choices(offers: &[Offer], output: &[u8]) -> Result<Vec<Offer>, Fault> {
    let mut chosen = offers.to_vec();
    for record in frame::records(output).flatten().filter(|record| record.tag == Some(Tag::Devices)) {
        let [claim, request, _] = record.fields;
        let is_named = |offer: &&mut Offer| offer.claim.as_bytes() == claim && offer.request.as_bytes() == request;
        let Some(offer) = chosen.iter_mut().find(is_named) else {
            return Err(protocol_fault("it chose devices for a request that it was not asked about"));
        };
        let mut unchosen = std::mem::take(&mut offer.devices);
        for index in device_indexes(record) {
            let Some(position) = unchosen.iter().position(|offered| *offered == index) else {
                return Err(protocol_fault(format!("it chose a device that request {} cannot have", offer.request)));
            };
            offer.devices.push(unchosen.swap_remove(position));
        }
    }
    Ok(chosen)
}
