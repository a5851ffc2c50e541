const MAX_SHOWN: usize = 50;

/// The first warnings, and a count of the rest.
#[derive(Default)]
pub struct Warnings {
    shown: Vec<String>,
    hidden: usize,
}

impl Warnings {
    pub fn push(&mut self, warning: String) {
        if self.shown.len() < MAX_SHOWN {
            self.shown.push(one_line(&warning));
        } else {
            self.hidden += 1;
        }
    }

    pub fn into_lines(mut self) -> Vec<String> {
        if self.hidden > 0 {
            self.shown.push(format!("and {} more warnings", self.hidden));
        }
        self.shown
    }
}

pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
