//! ChooseDevices: letting plugins order and narrow the devices that a pod could get on its node.

use berth_abi::device_request::{device_indexes, put_devices};
use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook, NodeId};
use berth_devices::{Offer, PodClaims};

use super::context::Framework;
use super::reply::protocol_fault;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;

#[derive(Default)]
pub(super) struct Choices {
    /// Empty if no plugin chooses.
    pub offers: Vec<Offer>,
    /// The last plugin that has ruled a device out.
    pub last_narrowed_by: Option<PluginIndex>,
}

fn count(offers: &[Offer]) -> usize {
    offers.iter().map(|offer| offer.devices.len()).sum()
}

/// An offer that the reply leaves out stays as it is.
fn read_choices(offers: &[Offer], output: &[u8]) -> Result<Vec<Offer>, Fault> {
    let mut chosen = offers.to_vec();
    for record in frame::records(output).flatten().filter(|record| record.tag == Some(Tag::Devices)) {
        let [claim, request, _] = record.fields;
        let is_its = |offer: &&mut Offer| offer.claim.as_bytes() == claim && offer.request.as_bytes() == request;
        let Some(offer) = chosen.iter_mut().find(is_its) else {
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

impl Framework<'_> {
    /// `allocator` is DynamicResources.
    pub(super) fn choose_devices(
        &mut self,
        allocator: PluginIndex,
        claims: &PodClaims,
        node: NodeId,
    ) -> Result<Choices, Status> {
        let mut choices = Choices::default();
        let choosers = self.profile.at(Hook::ChooseDevices);
        if choosers.is_empty() {
            return Ok(choices);
        }
        let offers = claims.offers(self.pod(), self.cluster().node_at(node), self.cache.inventory());
        choices.offers = offers.map_err(|refusal| self.status_of(allocator, Hook::Reserve, &refusal))?;
        for enabled in choosers.iter().filter(|_| count(&choices.offers) > 0).collect::<Vec<_>>() {
            let chosen = self.ask_to_choose(enabled.plugin, &choices.offers, node)?;
            if count(&chosen) < count(&choices.offers) {
                choices.last_narrowed_by = Some(enabled.plugin);
            }
            choices.offers = chosen;
        }
        Ok(choices)
    }

    fn ask_to_choose(&mut self, plugin: PluginIndex, offers: &[Offer], node: NodeId) -> Result<Vec<Offer>, Status> {
        let start = self.cycle.input.len();
        for offer in offers {
            put_devices(&mut self.cycle.input, &offer.claim, &offer.request, offer.devices.iter().copied());
        }
        let records = start..self.cycle.input.len();
        let answer = self.call(plugin, Hook::ChooseDevices, &[node]);
        self.cycle.input.drain(records);
        if answer? != Code::Success {
            return Ok(offers.to_vec());
        }
        match read_choices(offers, &self.runtime.reply.output) {
            Ok(chosen) => Ok(chosen),
            Err(fault) => self.handle_fault(plugin, Hook::ChooseDevices, &fault).map(|_| offers.to_vec()),
        }
    }
}
