mod applying;
mod reading;
mod support;
