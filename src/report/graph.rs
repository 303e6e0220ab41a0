//! A trace as an SVG picture: time runs down, with a lane for the host and one for each queue.

use std::fmt::Write;

use super::{Annotation, describe_step, escape_markup as escape};
use crate::lower::api_of;
use crate::trace::{Id, Op};
use crate::validate::{Plan, Role};

const LANE: usize = 300;
const BOX_WIDTH: usize = 244;
const BOX_HEIGHT: usize = 22;
const ROW: usize = 34;
const MARGIN: usize = 40;
/// What fits in a box, and in a lane's width of the heading.
const BOX_LETTERS: usize = 36;
const LANE_LETTERS: usize = 38;

const STYLE: &str = "text{font:11px monospace;fill:#1b1f24}.title{font:bold 13px sans-serif}.note{font:12px sans-serif}\
.lane{fill:#f3f5f7}.head{font:bold 12px sans-serif}.step{fill:#fff;stroke:#57606a}.host{stroke-dasharray:3 2}\
.gate{fill:#fff4cc}.blamed{fill:#ffe2c2;stroke:#bc4c00;stroke-width:2}.failing{fill:#ffd7d5;stroke:#cf222e;stroke-width:2.5}\
path{fill:none}.implied{stroke:#8c959f;marker-end:url(#implied)}.listed{stroke:#0969da;stroke-width:1.3;marker-end:url(#listed)}";

struct Layout<'a> {
    plan: &'a Plan<'a>,
    /// The thread or queue of each lane. Callbacks share the main thread's.
    lanes: Vec<Id>,
    /// By step: its lane and row, if it is shown.
    cells: Vec<Option<(usize, usize)>>,
    rows: usize,
    top: usize,
}

pub fn graph(plan: &Plan, annotation: Option<&Annotation>) -> String {
    let divergence = annotation.map(|annotation| annotation.divergence);
    let mut layout = Layout::new(plan, divergence.map(|divergence| divergence.step));
    let width = 2 * MARGIN + layout.lanes.len().max(2) * LANE;
    let mut heading = Vec::new();
    if let Some(Annotation { title, divergence }) = annotation {
        let options = textwrap::Options::new(layout.lanes.len().max(2) * LANE_LETTERS);
        heading.extend(textwrap::wrap(title, &options).into_iter().map(|line| ("title", line.into_owned())));
        for note in [
            format!("Expected {}.", divergence.expected),
            format!("Got {}.", super::scrub(&divergence.actual)),
        ] {
            heading.extend(
                textwrap::wrap(&note, options.clone().width(options.width * 6 / 5))
                    .into_iter()
                    .map(|line| ("note", line.into_owned())),
            );
        }
    }
    heading.push((
        "note",
        "Blue: wait lists and host waits. Grey: queue order. Red: fails. Orange: most to do with it.".into(),
    ));
    layout.top = 24 + 18 * heading.len() + ROW;
    let height = layout.top + layout.rows * ROW + 16;

    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n<style>{STYLE}</style>\n<defs>"
    );
    for (name, color) in [("implied", "#8c959f"), ("listed", "#0969da")] {
        _ = write!(
            out,
            r#"<marker id="{name}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><polygon points="0,0 8,4 0,8" fill="{color}"/></marker>"#
        );
    }
    out.push_str("</defs>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    for (line, (class, text)) in heading.iter().enumerate() {
        _ = writeln!(
            out,
            r#"<text class="{class}" x="{MARGIN}" y="{}">{}</text>"#,
            24 + 18 * line,
            escape(text)
        );
    }
    layout.draw_lanes(&mut out, height);
    layout.draw_edges(&mut out);
    for step in 0..plan.step_count() {
        let mark = divergence.and_then(|found| {
            (found.step == step).then_some("failing").or((found.culprit == Some(step)).then_some("blamed"))
        });
        layout.draw_step(&mut out, step, mark);
    }
    out + "</svg>\n"
}

impl<'a> Layout<'a> {
    fn new(plan: &'a Plan, failing: Option<usize>) -> Layout<'a> {
        let is_short = plan.trace.steps.len() <= 40;
        let mut layout = Layout { plan, lanes: vec![Id::MAIN], cells: Vec::new(), rows: 0, top: 0 };
        for (index, step) in plan.steps() {
            let is_thread = plan.objects.actor(step.by).is_some_and(|actor| actor.role == Role::Thread);
            let host = if is_thread { step.by } else { Id::MAIN };
            let owner = match &step.op {
                Op::Enqueue(enqueue) => Some(enqueue.queue),
                Op::Wait(_) | Op::Finish(_) | Op::SetEvent { .. } | Op::Await(_) => Some(host),
                _ if failing == Some(index) => Some(host),
                Op::Release(_) if index >= plan.trace.steps.len() => None,
                Op::Flush(_)
                | Op::Poll(_)
                | Op::Check { .. }
                | Op::Saw { .. }
                | Op::Store { .. }
                | Op::Release(_)
                | Op::Record { .. }
                | Op::Callback { .. } => is_short.then_some(host),
                _ => None,
            };
            let cell = owner.map(|owner| {
                let lane = layout.lanes.iter().position(|&lane| lane == owner).unwrap_or(layout.lanes.len());
                layout.lanes.extend((lane == layout.lanes.len()).then_some(owner));
                layout.rows += 1;
                (lane, layout.rows - 1)
            });
            layout.cells.push(cell);
        }
        layout
    }

    /// The top left corner of a step's box.
    fn corner(&self, step: usize) -> Option<(usize, usize)> {
        self.cells[step]
            .map(|(lane, row)| (MARGIN + lane * LANE + (LANE - BOX_WIDTH) / 2, self.top + row * ROW))
    }

    fn draw_lanes(&self, out: &mut String, height: usize) {
        for (lane, &id) in self.lanes.iter().enumerate() {
            let kind = self
                .plan
                .objects
                .queue(id)
                .map_or("host", |queue| if queue.out_of_order { "out of order" } else { "in order" });
            let (x, y) = (MARGIN + lane * LANE, self.top - ROW);
            _ = writeln!(
                out,
                r#"<rect class="lane" x="{}" y="{y}" width="{}" height="{}" rx="6"/>"#,
                x + 3,
                LANE - 6,
                height - y - 8
            );
            _ = writeln!(
                out,
                r#"<text class="head" x="{}" y="{}" text-anchor="middle">{} ({kind})</text>"#,
                x + LANE / 2,
                y + 20,
                self.plan.objects.name(id)
            );
        }
    }

    fn draw_edges(&self, out: &mut String) {
        for (step, op) in self.plan.steps().map(|(index, step)| (index, &step.op)) {
            let Some((x2, y2)) = self.corner(step) else { continue };
            let mut sources = self.plan.prerequisites(step);
            sources.sort_unstable();
            sources.dedup();
            // Everything in a queue leads to its finish, which needs no drawing.
            let skipped = if matches!(op, Op::Finish(_)) { sources.len().saturating_sub(4) } else { 0 };
            for (source, (x1, y1)) in
                sources.into_iter().skip(skipped).filter_map(|source| Some((source, self.corner(source)?)))
            {
                let in_list =
                    |wait: &[Id]| wait.iter().any(|&event| self.plan.creator(event) == Some(source));
                let implied = x1 == x2 && matches!(op, Op::Enqueue(enqueue) if !in_list(&enqueue.wait));
                let (from, to) = (y1 + BOX_HEIGHT / 2, y2 + BOX_HEIGHT / 2);
                let crosses = |row: usize| {
                    self.cells[row].is_some_and(|(lane, _)| Some(lane) == self.cells[step].map(|cell| cell.0))
                };
                let path = if x1 != x2 {
                    let (start, end, bend) =
                        if x1 < x2 { (x1 + BOX_WIDTH, x2, 44) } else { (x1, x2 + BOX_WIDTH, -44) };
                    format!(
                        "M{start} {from}C{} {from} {} {to} {end} {to}",
                        start.saturating_add_signed(bend),
                        end.saturating_add_signed(-bend)
                    )
                } else if source < step && !(source + 1..step).any(crosses) {
                    format!("M{} {}V{y2}", x1 + BOX_WIDTH / 2, y1 + BOX_HEIGHT)
                } else {
                    let (side, bulge) =
                        (x1 + BOX_WIDTH, x1 + BOX_WIDTH + (14 + from.abs_diff(to) / 16).min(34));
                    format!("M{side} {from}C{bulge} {from} {bulge} {to} {side} {to}")
                };
                _ = writeln!(
                    out,
                    r#"<path class="{}" d="{path}"/>"#,
                    if implied { "implied" } else { "listed" }
                );
            }
        }
    }

    fn draw_step(&self, out: &mut String, step: usize, mark: Option<&str>) {
        let Some((x, y)) = self.corner(step) else { return };
        let (op, full) = (&self.plan.step(step).op, describe_step(self.plan, step));
        let label = match (op.command(), api_of(self.plan, step)) {
            (Some(command), Some(api)) => {
                let mut words = vec![
                    api.name().trim_start_matches("clEnqueue").trim_end_matches("WithWaitList").to_owned(),
                ];
                command.uses(&mut |&id| words.push(self.plan.objects.name(id).to_string()));
                words.join(" ")
            }
            _ => full.clone(),
        };
        let label = format!("{step} {label}");
        let label = if label.len() > BOX_LETTERS {
            format!("{}…", label.chars().take(BOX_LETTERS - 1).collect::<String>())
        } else {
            label
        };
        let class = match op {
            Op::Enqueue(_) => "step",
            Op::SetEvent { .. } => "step host gate",
            _ => "step host",
        };
        _ = writeln!(
            out,
            r#"<g><title>{}</title><rect class="{class} {}" x="{x}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="4"/><text x="{}" y="{}">{}</text></g>"#,
            escape(&full),
            mark.unwrap_or(""),
            x + 4,
            y + 15,
            escape(&label),
        );
    }
}
