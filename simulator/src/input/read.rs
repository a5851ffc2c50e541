//! The steps of reading, in order.

use anyhow::{Context, Result, anyhow};

use super::apply::apply;
use super::copies;
use super::files;
use super::picker::Picker;
use super::repeats;
use super::request::{Input, Request};
use super::wanted::Wanted;
use super::warnings::one_line;

/// `wanted` says whether objects of an `apiVersion` and `kind` are of use. Nodes and Pods always are, and Secrets
/// never are.
pub fn read(request: Request, wanted: impl Fn(&str, &str) -> bool + 'static) -> Result<Input> {
    read_wanted(request, &Wanted::new(wanted)).map_err(|error| anyhow!(one_line(&format!("{error:#}"))))
}

fn read_wanted(mut request: Request, wanted: &Wanted) -> Result<Input> {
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
        original = Some(copies::take_original(&mut others).with_context(|| path.display().to_string())?);
        objects.extend(others);
    }
    apply(repeats::resolve(objects)?, original, &request, wanted, picker.into_warnings())
}
