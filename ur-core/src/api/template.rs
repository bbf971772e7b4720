//! Graphs with parameters. The commands that need none are built once, as graphs of their own, and each
//! set of parameters puts the others between those.

use std::fmt;
use std::sync::Arc;

use super::{Device, Graph, GraphBuilder, call};
use crate::engine::command::Form;
use crate::types::error::Result;

/// A graph of which some commands depend on parameters of the type `P`, such as their values, grids or
/// buffers. [`with`](Self::with) validates those commands alone, and builds nothing in the driver.
///
/// At a replay, each fixed part costs what a [`Graph`] does, and each varying command what it does on a
/// queue. So a value that most of the launches need is better kept in a buffer, with a small
/// [`write`](crate::Queue::write) before each replay.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, pair) = (context.queue()?, context.buffer::<u8>(2)?);
/// let last = pair.view(1..)?;
/// let push = ur_core::GraphTemplate::new(queue.device())
///     .fixed(|graph| graph.copy(&last, &pair.view(..1)?))?
///     .varying(move |graph, value: &u8| graph.fill(&last, *value));
/// queue.replay(&push.with(&1)?)?;
/// queue.replay(&push.with(&2)?)?;
/// assert_eq!(queue.read_vec(&pair)?, [1, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct GraphTemplate<P: ?Sized> {
    device: Device,
    parts: Vec<Part<P>>,
}

enum Part<P: ?Sized> {
    Fixed(Graph),
    Varying(Box<Record<P>>),
}

type Record<P> = dyn Fn(&mut GraphBuilder, &P) -> Result<()> + Send + Sync;

impl<P: ?Sized> GraphTemplate<P> {
    /// A template with no commands, for the queues of `device`.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), parts: Vec::new() }
    }

    /// Appends commands that are the same at every replay. `record` is called now.
    ///
    /// # Errors
    ///
    /// Fails if `record` does, and as [`GraphBuilder::build`] does.
    pub fn fixed(mut self, record: impl FnOnce(&mut GraphBuilder) -> Result<()>) -> Result<Self> {
        let mut builder = Graph::builder(&self.device);
        record(&mut builder)?;
        self.parts.push(Part::Fixed(builder.build()?));
        Ok(self)
    }

    /// Appends commands that depend on the parameters. Each [`with`](Self::with) calls `record`.
    #[must_use]
    pub fn varying(
        mut self,
        record: impl Fn(&mut GraphBuilder, &P) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.parts.push(Part::Varying(Box::new(record)));
        self
    }

    /// The graph for these parameters. It can be replayed any number of times, beside the template's others.
    ///
    /// # Errors
    ///
    /// Fails if a varying command is refused, or the device is lost. The template stays usable.
    pub fn with(&self, parameters: &P) -> Result<Graph> {
        let mut builder = Graph::builder(&self.device);
        for part in &self.parts {
            match part {
                Part::Fixed(graph) => call("graph", || builder.recording.add_graph(&graph.0))?,
                Part::Varying(record) => record(&mut builder, parameters)?,
            }
        }
        Ok(Graph(Arc::new(call("graph", || builder.recording.finish(Form::List))?)))
    }
}

impl<P: ?Sized> fmt::Debug for GraphTemplate<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphTemplate({} parts for {})", self.parts.len(), self.device.id())
    }
}
