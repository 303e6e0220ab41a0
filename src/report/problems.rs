//! What is wrong with a program, for its author: both calls, the rule and the cure, with repeats grouped.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::describe_step;
use crate::file::step_text;
use crate::lower::api_of;
use crate::rule::Rule;
use crate::trace::{Api, Op, Trace};
use crate::validate::{Diagnosis, Violation};

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// False if it rests on a guess at what a recorded kernel writes, or follows a call that is missing.
    pub certain: bool,
    pub rule: Rule,
    pub message: String,
    pub step: usize,
    pub call: String,
    pub other_step: Option<usize>,
    pub other_call: Option<String>,
    pub fix: Option<String>,
    /// How often the same two calls break the rule.
    pub count: usize,
}

pub fn problems(trace: &Trace, diagnosis: &Diagnosis) -> Vec<Problem> {
    let kernel = |step: usize| {
        let (plan, (kernel, _)) =
            (diagnosis.plan_for(step)?, trace.steps.get(step)?.op.command()?.launched()?);
        Some(plan.objects.foreign_kernel(kernel)?.signature.name.as_str())
    };
    let site = |step: usize| -> (Option<Api>, _) {
        (diagnosis.plan_for(step).and_then(|plan| api_of(plan, step)), kernel(step))
    };
    let call = |step: usize| match (diagnosis.plan_for(step), kernel(step)) {
        (Some(plan), Some(name)) => format!("{}, of {name:?}", describe_step(plan, step)),
        (Some(plan), None) => describe_step(plan, step),
        (None, _) => trace
            .steps
            .get(step)
            .map_or("the end of the program".into(), |step| step_text(step).chars().take(200).collect()),
    };
    let (mut problems, mut groups) = (Vec::<Problem>::new(), HashMap::new());
    for (certain, violations) in
        [(true, &diagnosis.complaints.certain), (false, &diagnosis.complaints.possible)]
    {
        let mut last = None;
        // A command breaks a rule once for each of its arguments that takes part.
        for violation in violations
            .iter()
            .filter(|&next| last.replace((next.step, next.other)) != Some((next.step, next.other)))
        {
            let &Violation { rule, step, other, ref message } = violation;
            let index = *groups.entry((certain, rule, site(step), other.map(site))).or_insert(problems.len());
            match problems.get_mut(index) {
                Some(problem) => problem.count += 1,
                None => problems.push(Problem {
                    certain,
                    rule,
                    message: message.clone(),
                    step,
                    call: call(step),
                    other_step: other,
                    other_call: other.map(call),
                    fix: fix(trace, diagnosis, violation),
                    count: 1,
                }),
            }
        }
    }
    problems
}

fn fix(
    trace: &Trace,
    diagnosis: &Diagnosis,
    &Violation { rule, step, other, .. }: &Violation,
) -> Option<String> {
    let (other, objects) = (other?, &diagnosis.plan_for(other?)?.objects);
    let (first, second) = (other.min(step), other.max(step));
    let enqueue = |step: usize| {
        if let Op::Enqueue(enqueue) = &trace.steps.get(step)?.op { Some(enqueue) } else { None }
    };
    Some(match (rule, enqueue(first), enqueue(second)) {
        (Rule::Ord6 | Rule::Ord7, Some(source), _) => {
            format!("call clFlush({}) after step {first}", objects.name(source.queue))
        }
        (Rule::Rel1 | Rule::Ker2, ..) => {
            format!("make the release of step {first} after step {second}, or retain the object")
        }
        (Rule::Evt3, ..) => format!("set the user event before the release of step {step}"),
        (Rule::Map3, ..) if other > step => {
            format!("enqueue the unmap of step {other} first, and make step {step} wait for its event")
        }
        (Rule::Map1, ..)
            if enqueue(other)
                .is_some_and(|unmap| matches!(unmap.command, crate::trace::Command::Unmap(_))) =>
        {
            format!("use the mapping before step {other}")
        }
        (
            Rule::Race1 | Rule::Race2 | Rule::Map1 | Rule::Map3 | Rule::Map4 | Rule::Svm4,
            Some(earlier),
            Some(later),
        ) => {
            let event = earlier
                .event
                .map_or(format!("an event of step {first}"), |event| objects.name(event).to_string());
            let flush = (earlier.queue != later.queue)
                .then(|| format!(", and flush {} in between", objects.name(earlier.queue)));
            format!("add {event} to the wait list of step {second}{}", flush.unwrap_or_default())
        }
        (_, Some(_), _) => format!("have the host wait for step {first} before step {second}"),
        _ => return None,
    })
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Problem { rule, step, message, count, .. } = self;
        write!(
            out,
            "step {step} {} {rule}: {message}",
            if self.certain { "breaks" } else { "possibly breaks" }
        )?;
        if *count > 1 {
            write!(out, " (and {} more like it)", count - 1)?;
        }
        let mut calls: Vec<_> =
            self.other_step.zip(self.other_call.as_ref()).into_iter().chain([(*step, &self.call)]).collect();
        calls.sort();
        calls.iter().try_for_each(|(step, call)| write!(out, "\n  step {step}: {call}"))?;
        write!(out, "\n  {}", rule.statement())?;
        if !rule.section().is_empty() {
            write!(out, " [{}]", rule.section())?;
        }
        self.fix.iter().try_for_each(|fix| write!(out, "\n  Fix: {fix}."))
    }
}
