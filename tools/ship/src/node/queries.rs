//! Taking in the portal's changes to its queries.

use markhive::Context;
use markhive_live::buffers::Ledger;
use markhive_sql::ShippingQuery;

use crate::protocol::{QueryChange, Welcome};

/// The changes are those since the revision `since`, so with 0 they are all the queries that there are.
pub fn apply(ledger: &mut Ledger, welcome: &Welcome, since: u64, portal: &str) {
    if since == 0 || welcome.revision < since {
        ledger.buffers.values_mut().for_each(|buffer| buffer.query = None);
    }
    for QueryChange { name, text, .. } in &welcome.queries {
        let Some(text) = text else {
            ledger.buffers.entry(name.clone()).and_modify(|buffer| buffer.query = None);
            continue;
        };
        // One that cannot be read is kept too, so that its fault is reported like any other.
        let query = ShippingQuery::parse(text, "query");
        let buffer = ledger.buffers.entry(name.clone()).or_default();
        (buffer.priority, buffer.weight) = query.map_or((buffer.priority, 1.0), |query| (query.priority, query.weight));
        (buffer.query, buffer.refusal) = (Some(text.clone()), None);
    }
    for buffer in ledger.buffers.values_mut().filter(|buffer| buffer.query.is_none()) {
        (buffer.answered, buffer.error, buffer.due) = (None, None, None);
    }
    (ledger.revision, ledger.portal) = (welcome.revision, portal.to_owned());
}

pub fn announce(welcome: &Welcome, context: &Context) {
    for (is_set, what) in [(true, "new or changed"), (false, "dropped")] {
        let changes = welcome.queries.iter().filter(|change| change.text.is_some() == is_set);
        let names: Vec<_> = changes.map(|change| &change.name).collect();
        if !names.is_empty() {
            context.notice(format_args!("{what} queries: {}", markhive_types::quoted_list(names)));
        }
    }
    if welcome.revision == 0 {
        context.notice("the portal has no queries yet; `markhive portal add-query` adds one");
    }
}
