mod applying;
mod reading;
mod support;
mod yaml;
