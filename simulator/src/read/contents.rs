//! The steps of reading, in order.

use anyhow::{Context, Result, ensure};
use berth_objects::BuiltIn;

use super::object::Object;
use super::picker::Picker;
use super::request::Request;
use super::wanted::Wanted;
use super::warnings::Warnings;
use super::{files, repeats, uids};

/// What the cluster and the files hold, before anything is applied.
pub struct Contents {
    /// In input order, with no object twice.
    pub objects: Vec<Object>,
    /// The pod or workload to copy.
    pub original: Option<Object>,
    pub warnings: Warnings,
}

impl Contents {
    pub fn read(mut request: Request, wanted: &Wanted) -> Result<Self> {
        let mut picker = Picker::new(wanted.clone());
        if let Some(lists) = request.cluster.take() {
            picker = files::read_lists("the cluster", &lists, picker)?;
        }
        picker = files::read(&request.paths, picker)?;
        let mut objects = picker.take_objects();
        let mut original = None;
        if let Some(path) = &request.original {
            picker = files::read(std::slice::from_ref(path), picker)?;
            let mut others = picker.take_objects();
            original = Some(take_original(&mut others).with_context(|| path.display().to_string())?);
            objects.extend(others);
        }
        let mut objects = repeats::resolve(objects)?;
        uids::make_unique(&mut objects)?;
        let mut warnings = picker.into_warnings();
        for kind in &request.unlisted {
            warnings.leave_out("the cluster", &format!("{kind} are left out, because they may not be listed"));
        }
        Ok(Self { objects, original, warnings })
    }
}

/// Takes the one pod or workload out of a file's objects.
fn take_original(objects: &mut Vec<Object>) -> Result<Object> {
    let mut originals = Vec::from_iter(
        objects.extract_if(.., |object| object.is(BuiltIn::Pod) || object.is_workload() || object.operator().is_some()),
    );
    ensure!(originals.len() <= 1, "it must hold one pod or workload, not {}", originals.len());
    originals.pop().context("it holds no pod or workload of a kind that Berth knows")
}
