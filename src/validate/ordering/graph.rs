//! The happens-before graph and its reachability, in time and memory linear in its size.
//!
//! A few chains of nodes, the lanes, are picked greedily. Each node knows the latest node of each lane
//! before it and the earliest after it, which answers every query whose path touches a lane. The rest
//! fall to a search among the nodes that are on none.

use std::collections::BinaryHeap;

use crate::trace::Id;

pub type Node = u32;

const NONE: u32 = u32::MAX;
const LANES: usize = 8;
/// Signed, because every x86-64 processor has vector comparisons for these.
type Marks = [i32; LANES];

#[derive(Clone, Copy)]
struct Vertex {
    step: u32,
    /// The thread, callback, queue or user event that it belongs to.
    owner: Id,
    first_edge: u32,
}

pub struct Graph {
    vertices: Vec<Vertex>,
    /// A source node, and the next edge into the same target.
    edges: Vec<(Node, u32)>,
}

impl Graph {
    pub fn with_capacity(nodes: usize) -> Graph {
        Graph { vertices: Vec::with_capacity(nodes), edges: Vec::with_capacity(nodes * 2) }
    }

    pub fn add(&mut self, step: u32, owner: Id) -> Node {
        self.vertices.push(Vertex { step, owner, first_edge: NONE });
        self.vertices.len() as Node - 1
    }

    pub fn link(&mut self, from: Node, to: Node) {
        let next = std::mem::replace(&mut self.vertices[to as usize].first_edge, self.edges.len() as u32);
        self.edges.push((from, next));
    }

    fn predecessors(&self, node: Node) -> impl Iterator<Item = Node> {
        let first = self.edges.get(self.vertices[node as usize].first_edge as usize);
        std::iter::successors(first, |(_, next)| self.edges.get(*next as usize)).map(|&(from, _)| from)
    }

    /// Sorts the nodes, or gives the steps of a cycle.
    pub fn into_order(self) -> Result<Order, Vec<usize>> {
        const OPEN: i32 = -1;
        let count = self.vertices.len();
        let (mut ranks, mut sorted, mut path) = (vec![0; count], Vec::with_capacity(count), Vec::new());
        for root in 0..count as Node {
            if ranks[root as usize] != 0 {
                continue;
            }
            ranks[root as usize] = OPEN;
            path.push((root, self.vertices[root as usize].first_edge));
            while let Some((node, edge)) = path.last_mut() {
                let Some(&(from, next)) = self.edges.get(*edge as usize) else {
                    sorted.push(*node);
                    ranks[*node as usize] = sorted.len() as i32;
                    path.pop();
                    continue;
                };
                *edge = next;
                if ranks[from as usize] == OPEN {
                    let cycle = path.iter().skip_while(|(node, _)| *node != from);
                    return Err(cycle.map(|&(node, _)| self.vertices[node as usize].step as usize).collect());
                } else if ranks[from as usize] == 0 {
                    ranks[from as usize] = OPEN;
                    path.push((from, self.vertices[from as usize].first_edge));
                }
            }
        }
        Ok(Order::mark(self, sorted, ranks))
    }
}

pub struct Order {
    graph: Graph,
    sorted: Vec<Node>,
    /// Each node's place in `sorted`, from 1.
    ranks: Vec<i32>,
    on_lane: Vec<bool>,
    /// The rank of the latest node of each lane at or before each node, or 0.
    latest: Vec<Marks>,
    /// The rank of the earliest at or after it, or the maximum.
    earliest: Vec<Marks>,
}

impl Order {
    fn mark(graph: Graph, sorted: Vec<Node>, ranks: Vec<i32>) -> Order {
        let count = sorted.len();
        let (mut latest, mut earliest) = (vec![[0; LANES]; count], vec![[i32::MAX; LANES]; count]);
        let mut on_lane = vec![false; count];
        // Lane 0 is the main thread's alone.
        let (mut tails, mut owners): (Marks, _) = ([0; LANES], [Id::MAIN; LANES]);
        for &node in &sorted {
            let mut marks = [0; LANES];
            for from in graph.predecessors(node) {
                let before = &latest[from as usize];
                marks = std::array::from_fn(|lane| marks[lane].max(before[lane]));
            }
            let (owner, rank) = (graph.vertices[node as usize].owner, ranks[node as usize]);
            let free = || (1..LANES).filter(|&lane| marks[lane] == tails[lane]);
            let lane = match owner {
                Id::MAIN => Some(0),
                _ => free()
                    .find(|&lane| owners[lane] == owner)
                    .or_else(|| free().min_by_key(|&lane| tails[lane])),
            };
            if let Some(lane) = lane {
                (tails[lane], owners[lane], marks[lane]) = (rank, owner, rank);
                (on_lane[node as usize], earliest[node as usize][lane]) = (true, rank);
            }
            latest[node as usize] = marks;
        }
        for &node in sorted.iter().rev() {
            let marks = earliest[node as usize];
            for from in graph.predecessors(node) {
                let before = &mut earliest[from as usize];
                *before = std::array::from_fn(|lane| before[lane].min(marks[lane]));
            }
        }
        Order { graph, sorted, ranks, on_lane, latest, earliest }
    }

    pub fn sorted(&self) -> &[Node] {
        &self.sorted
    }

    pub fn step_of(&self, node: Node) -> usize {
        self.graph.vertices[node as usize].step as usize
    }

    pub fn owner_of(&self, node: Node) -> Id {
        self.graph.vertices[node as usize].owner
    }

    pub fn predecessors(&self, node: Node) -> impl Iterator<Item = Node> {
        self.graph.predecessors(node)
    }

    /// Whether `first` happens before `second`. No node happens before itself.
    pub fn reaches(&self, first: Node, second: Node) -> bool {
        let (a, b) = (first as usize, second as usize);
        if self.ranks[a] >= self.ranks[b] {
            return false;
        }
        let (after, before) = (&self.earliest[a], &self.latest[b]);
        (0..LANES).fold(false, |met, lane| met | (after[lane] <= before[lane]))
            || !self.on_lane[a] && !self.on_lane[b] && self.search(first, second)
    }

    /// Walks back from `second`, latest node first, so that a node's repeats come out together.
    fn search(&self, first: Node, second: Node) -> bool {
        let (mut frontier, mut node) = (BinaryHeap::new(), second);
        loop {
            for from in self.predecessors(node) {
                if from == first {
                    return true;
                } else if !self.on_lane[from as usize]
                    && self.ranks[from as usize] > self.ranks[first as usize]
                {
                    frontier.push(self.ranks[from as usize]);
                }
            }
            let Some(rank) = frontier.pop() else { return false };
            while frontier.peek() == Some(&rank) {
                frontier.pop();
            }
            node = self.sorted[rank as usize - 1];
        }
    }

    /// Whether `node` waits for a step that the main thread takes after `call`.
    pub fn follows_later_host_step(&self, node: Node, call: Node) -> bool {
        self.latest[node as usize][0] > self.latest[call as usize][0]
    }

    /// For each node, the first node in sorted order that follows it and is `wanted`.
    pub fn first_following(&self, wanted: impl Fn(Node) -> bool) -> Vec<Option<Node>> {
        let mut first = vec![i32::MAX; self.sorted.len()];
        for &node in self.sorted.iter().rev() {
            let rank = if wanted(node) { self.ranks[node as usize] } else { first[node as usize] };
            self.predecessors(node).for_each(|from| first[from as usize] = first[from as usize].min(rank));
        }
        first.into_iter().map(|rank| self.sorted.get(rank as usize - 1).copied()).collect()
    }

    /// Any topological order: `pick(n)` chooses among `n` ready nodes.
    pub fn shuffled(&self, mut pick: impl FnMut(usize) -> usize) -> Vec<Node> {
        let (mut waiting, mut successors) = (vec![0; self.sorted.len()], vec![Vec::new(); self.sorted.len()]);
        for &node in &self.sorted {
            for from in self.predecessors(node) {
                waiting[node as usize] += 1;
                successors[from as usize].push(node);
            }
        }
        let mut ready: Vec<Node> =
            self.sorted.iter().copied().filter(|&node| waiting[node as usize] == 0).collect();
        let mut order = Vec::new();
        while !ready.is_empty() {
            let node = ready.swap_remove(pick(ready.len()));
            order.push(node);
            for &next in &successors[node as usize] {
                waiting[next as usize] -= 1;
                if waiting[next as usize] == 0 {
                    ready.push(next);
                }
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn reachability_is_the_transitive_closure(edges in prop::collection::vec((0..60u32, 0..60u32), 0..120)) {
            let mut graph = Graph::with_capacity(0);
            let mut closure = [0u64; 60];
            for node in 0..60 {
                graph.add(node, Id(1 + node % 13));
                for &(from, _) in edges.iter().filter(|&&(from, to)| to == node && from < to) {
                    graph.link(from, node);
                    closure[node as usize] |= closure[from as usize] | 1 << from;
                }
            }
            let order = graph.into_order().unwrap();
            for (first, second) in (0..60).flat_map(|first| (0..60).map(move |second| (first, second))) {
                prop_assert_eq!(order.reaches(first, second), closure[second as usize] >> first & 1 == 1);
            }
        }
    }
}
