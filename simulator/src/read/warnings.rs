//! What is wrong with the input, and what of it the answer leaves out.

const MAX_SHOWN: usize = 50;

/// The first lines, and a count of the rest.
#[derive(Default)]
struct Lines {
    shown: Vec<String>,
    hidden: usize,
}

impl Lines {
    fn push(&mut self, line: &str) {
        if self.shown.len() < MAX_SHOWN {
            self.shown.push(one_line(line));
        } else {
            self.hidden += 1;
        }
    }

    fn finish(mut self) -> Vec<String> {
        if self.hidden > 0 {
            self.shown.push(format!("and {} more warnings", self.hidden));
        }
        self.shown
    }
}

#[derive(Default)]
pub struct Warnings {
    all: Lines,
    omissions: Lines,
    workloads_without_pods: Vec<String>,
}

/// What the input has, and the answer does not. It names no file, so that an answer depends only on the objects.
#[derive(Clone, Default)]
pub struct Omissions {
    pub notes: Vec<String>,
    pub workloads_without_pods: Vec<String>,
}

impl Warnings {
    /// For what cannot change the answer.
    pub fn push(&mut self, warning: String) {
        self.all.push(&warning);
    }

    pub fn leave_out(&mut self, file: &str, note: &str) {
        self.all.push(&format!("{file}: {note}"));
        self.omissions.push(note);
    }

    /// For a workload that would have pods on a cluster.
    pub fn leave_out_workload(&mut self, file: &str, title: String, why: &str) {
        self.leave_out(file, &format!("{title}: {why}"));
        self.workloads_without_pods.push(one_line(&title));
    }

    /// Every warning, and the omissions among them.
    pub fn finish(self) -> (Vec<String>, Omissions) {
        let omissions =
            Omissions { notes: self.omissions.finish(), workloads_without_pods: self.workloads_without_pods };
        (self.all.finish(), omissions)
    }
}

pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
