pub fn describe_answer(_: &crate::validate::Plan, _: &crate::lower::Answer) -> String { String::new() }
