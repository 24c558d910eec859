//! The statements that make, remove and list model views.

use markhive_engine::views::{self, ViewDefinition, ViewModel};
use markhive_engine::{AnyStream, Rows};
use markhive_types::{Context, Error, ErrorKind, Result};

use super::Session;
use super::listings::text_rows;
use crate::views::{bind_to_source, check_names};

impl Session {
    /// What a model view is made of. Its name may be in any letter case.
    pub fn view_definition(&self, name: &str) -> Result<ViewDefinition> {
        let streams = self.streams();
        let name = streams.view_name(name).unwrap_or_else(|| name.to_owned());
        streams.catalog.ok_or_else(|| Error::invalid("no archive is open"))??.view_definition(&name)
    }

    pub(super) fn create_view(
        &self,
        name: &str,
        mut view: ViewDefinition,
        replace: bool,
        context: &Context,
    ) -> Result<()> {
        let ((archive, name), streams) = (self.target(name)?, self.streams());
        if streams.view_name(&view.source).is_some() {
            return Err(Error::invalid(format!("`{}` is itself a model view", view.source))
                .fix("store a grid of it with CREATE STREAM, and model that"));
        }
        let AnyStream::Events(source) = streams.open(&view.source)? else {
            return Err(Error::invalid(format!("`{}` is a Markov stream, and has no readings to model", view.source))
                .fix("store the numbers that you want with CREATE STREAM, and model those"));
        };
        source.name().clone_into(&mut view.source);
        // A column keeps the letter case that it has in the source.
        let modelled = view.variables.iter_mut().chain(&mut view.values);
        let is_function = matches!(view.model, ViewModel::Function { .. });
        for term in view.keys.iter_mut().chain(modelled.filter(|_| !is_function)).filter(|term| term.name == term.sql) {
            let columns = source.shape().schema.fields().iter().map(|field| field.name());
            if let [only] = columns.filter(|it| it.to_lowercase() == term.name.to_lowercase()).collect::<Vec<_>>()[..] {
                term.name.clone_from(only);
            }
        }
        check_names(&view)?;
        let name = streams.view_name(&name).unwrap_or(name);
        views::create(archive, &name, view, replace, &bind_to_source, context)?;
        context.notice(format_args!("made view `{name}`"));
        Ok(())
    }

    pub(super) fn drop_view(&self, name: &str, if_exists: bool, context: &Context) -> Result<()> {
        let (archive, name) = self.target(name)?;
        let name = self.streams().view_name(&name).unwrap_or(name);
        match views::remove(archive, &name) {
            Err(error) if if_exists && error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map(|()| context.notice(format_args!("dropped `{name}`"))),
        }
    }

    pub(super) fn show_views(&self) -> Result<Rows> {
        let (mut names, mut statements) = (Vec::new(), Vec::new());
        if let Some(catalog) = self.streams().catalog.transpose()? {
            for name in catalog.view_names() {
                names.push(name.to_owned());
                statements.push(catalog.view_definition(name)?.sql);
            }
        }
        text_rows([("view", names), ("statement", statements)])
    }
}
