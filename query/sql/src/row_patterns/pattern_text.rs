//! A pattern as `EXPLAIN` shows it.

use markhive_rows::{Pattern, RowPattern};

/// `PERMUTE` is written out.
pub fn pattern_text(pattern: &RowPattern, names: &[String]) -> String {
    let operand = |part: &RowPattern, in_sequence: bool| match part {
        Pattern::Sequence(parts) | Pattern::Either(parts) if parts.is_empty() => pattern_text(part, names),
        Pattern::Either(_) => format!("({})", pattern_text(part, names)),
        Pattern::Sequence(_) | Pattern::Repeat { .. } if !in_sequence => format!("({})", pattern_text(part, names)),
        _ => pattern_text(part, names),
    };
    match pattern {
        Pattern::Step(step) if step.is_excluded => format!("{{- {} -}}", names[usize::from(step.variable)]),
        Pattern::Step(step) => names[usize::from(step.variable)].clone(),
        Pattern::Start => "^".into(),
        Pattern::End => "$".into(),
        Pattern::Sequence(parts) if parts.is_empty() => "()".into(),
        Pattern::Sequence(parts) => parts.iter().map(|part| operand(part, true)).collect::<Vec<_>>().join(" "),
        Pattern::Either(parts) => parts.iter().map(|part| pattern_text(part, names)).collect::<Vec<_>>().join(" | "),
        Pattern::Repeat { body, least, most, is_reluctant } => {
            let quantifier = match (*least, *most) {
                (0, None) => "*".into(),
                (1, None) => "+".into(),
                (0, Some(1)) => "?".into(),
                (least, None) => format!("{{{least},}}"),
                (least, Some(most)) if least == most => format!("{{{least}}}"),
                (least, Some(most)) => format!("{{{least},{most}}}"),
            };
            format!("{}{quantifier}{}", operand(body, false), if *is_reluctant { "?" } else { "" })
        }
    }
}
