//! Model views. SQL makes and queries them.

use crate::{Archive, Result, ViewDefinition};

impl Archive {
    /// What a model view is made of: its source, keys, variables, values and model.
    ///
    /// ```
    /// use markhive::Archive;
    /// use markhive::arrow::{array::AsArray, datatypes::Float64Type};
    ///
    /// let archive = Archive::in_memory();
    /// let session = archive.sql()?;
    /// session.query(
    ///     "CREATE TABLE points AS SELECT * FROM (VALUES (1, 5), (2, 7), (3, 9)) AS given (t, x);
    ///      CREATE MODEL VIEW line AS FIT x USING t FROM points",
    /// )?;
    /// assert_eq!(archive.view_definition("line")?.source, "points");
    ///
    /// let rows = session.query("SELECT integral(x) AS area FROM line")?.into_batch()?;
    /// assert!((rows["area"].as_primitive::<Float64Type>().value(0) - 14.0).abs() < 1e-12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn view_definition(&self, name: &str) -> Result<ViewDefinition> {
        self.sql()?.view_definition(name)
    }
}
