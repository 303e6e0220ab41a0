//! The host memory that reads and maps are yet to fill.

use std::collections::BTreeMap;

use super::knowledge::Node;
use crate::trace::Strided;

#[derive(Default)]
pub struct Pending {
    /// By first address. The boxes have absolute addresses too.
    boxes: BTreeMap<(u64, Node), Strided>,
    longest: u64,
}

impl Pending {
    pub fn add(&mut self, node: Node, shape: Strided) {
        self.longest = self.longest.max(shape.end() - shape.start);
        self.boxes.insert((shape.start, node), shape);
    }

    pub fn remove(&mut self, node: Node, shape: Strided) {
        self.boxes.remove(&(shape.start, node));
    }

    /// The commands whose boxes may share a byte with this one, and are not the very same box.
    pub fn crossing(&self, shape: Strided) -> impl Iterator<Item = Node> {
        let near = self.boxes.range((shape.start.saturating_sub(self.longest), 0)..(shape.end(), 0));
        let is_beside = move |other: &Strided| {
            Strided { start: shape.start, ..*other } == shape
                && (shape.surely_disjoint(other) || *other == shape)
        };
        near.filter(move |(_, other)| other.spans_overlap(&shape) && !is_beside(other))
            .map(|(&(_, node), _)| node)
    }

    pub fn has(&self, shape: Strided) -> bool {
        self.boxes.range((shape.start, 0)..=(shape.start, Node::MAX)).any(|(_, other)| *other == shape)
    }
}
