//! What the host does for one call: runs of launches, and between them what a graph cannot hold.

use cinetik_core::Result;
use cinetik_ir::plan::Kernel;

use crate::driver::{Context, Graph, Node};

pub enum Entry {
    Launches(Launches),
    Library(Kernel),
    /// A host op, for one time step if it is in a loop.
    Host(Kernel, Option<usize>),
}

#[derive(Default)]
pub struct Launches {
    nodes: Vec<Node>,
    graph: Option<Graph>,
    has_run: bool,
}

impl Launches {
    /// Launches one by one the first time, as a graph is worth building only for a plan that runs again.
    pub fn run(&mut self, context: &'static Context) -> Result<()> {
        if std::mem::replace(&mut self.has_run, true) && self.graph.is_none() && self.nodes.len() > 2 {
            self.graph = Some(Graph::new(context, &self.nodes)?);
        }
        match &mut self.graph {
            Some(graph) => graph.launch(),
            None => self.nodes.iter().try_for_each(|node| context.launch(node)),
        }
    }
}

/// Names a launch: its entry, and its place there.
pub type Mark = (usize, usize);

#[derive(Default)]
pub struct Script {
    pub entries: Vec<Entry>,
}

impl Script {
    /// Adds a launch. The stream already has it wait for those of earlier entries.
    pub fn launch(&mut self, mut node: Node, after: impl IntoIterator<Item = Mark>) -> Mark {
        if !matches!(self.entries.last(), Some(Entry::Launches(_))) {
            self.entries.push(Entry::Launches(Launches::default()));
        }
        let entry = self.entries.len() - 1;
        let Entry::Launches(Launches { nodes, .. }) = &mut self.entries[entry] else {
            unreachable!("it was just added")
        };
        node.after = after.into_iter().filter(|mark| mark.0 == entry).map(|mark| mark.1).collect();
        nodes.push(node);
        (entry, nodes.len() - 1)
    }

    pub fn push(&mut self, entry: Entry) -> Mark {
        self.entries.push(entry);
        (self.entries.len() - 1, 0)
    }
}
